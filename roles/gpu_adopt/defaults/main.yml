---
gpu_adopt_computes: "{{ groups.gpu_compute | default(ansible_play_hosts_all | difference(gpu_adopt_controllers)) }}"
gpu_adopt_controllers: "{{ groups.gpu_controllers | default([]) }}"
