---
gpu_explain_computes: "{{ groups.gpu_compute | default([]) }}"
gpu_explain_controllers: "{{ groups.gpu_controllers | default([]) }}"
