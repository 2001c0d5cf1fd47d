---
- name: Adopt a running cloud
  # Without hosts the role says so, where Ansible would skip the play and succeed.
  hosts: "{{ 'gpu_compute:gpu_controllers' if groups.gpu_compute | default([]) else 'localhost' }}"
  become: true
  gather_facts: false
  strategy: linear
  tasks:
    - name: Adopt
      ansible.builtin.import_role:
        name: gpufleet.compute.gpu_adopt
      vars:
        gpu_adopt_computes: "{{ groups.gpu_compute | default([]) }}"
