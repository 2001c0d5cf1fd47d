---
- name: Explain a failed server or a flavor
  # Without hosts, the APIs are asked alone.
  hosts: "{{ 'gpu_compute:gpu_controllers' if groups.gpu_compute | default([]) else 'localhost' }}"
  become: true
  gather_facts: false
  strategy: linear
  tasks:
    - name: Explain
      ansible.builtin.import_role:
        name: gpufleet.compute.gpu_explain
      vars:
        gpu_explain_computes: "{{ groups.gpu_compute | default([]) }}"
