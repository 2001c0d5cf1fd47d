---
gpu_repair_computes: "{{ groups.gpu_compute | default(ansible_play_hosts_all | difference(gpu_repair_controllers)) }}"
gpu_repair_controllers: "{{ groups.gpu_controllers | default([]) }}"
