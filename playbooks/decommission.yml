---
- name: Take the GPU pools off hosts
  # Without computes the role says so, where Ansible would skip the play and succeed.
  hosts: "{{ 'gpu_compute:gpu_controllers' if groups.gpu_compute | default([]) else 'localhost' }}"
  become: true
  gather_facts: false
  strategy: linear
  tasks:
    - name: Decommission
      ansible.builtin.import_role:
        name: gpufleet.compute.gpu_decommission
        rolespec_validate: false  # its first task checks more, on all hosts at once
      vars:
        gpu_plan_computes: "{{ groups.gpu_compute | default([]) }}"
