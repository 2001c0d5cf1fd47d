---
- name: Repair the GPU capacity
  # Without computes the role says so, where Ansible would skip the play and succeed.
  hosts: "{{ 'gpu_compute:gpu_controllers' if groups.gpu_compute | default([]) else 'localhost' }}"
  become: true
  gather_facts: false
  strategy: linear
  tasks:
    - name: Repair
      ansible.builtin.import_role:
        name: gpufleet.compute.gpu_repair
      vars:
        gpu_repair_computes: "{{ groups.gpu_compute | default([]) }}"
