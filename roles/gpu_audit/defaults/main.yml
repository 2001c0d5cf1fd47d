---
gpu_audit_computes: "{{ groups.gpu_compute | default(ansible_play_hosts_all | difference(gpu_audit_controllers)) }}"
gpu_audit_controllers: "{{ groups.gpu_controllers | default([]) }}"
