---
gpu_plan_computes: "{{ groups.gpu_compute | default(ansible_play_hosts_all | difference(gpu_plan_controllers)) }}"
gpu_plan_controllers: "{{ groups.gpu_controllers | default([]) }}"
