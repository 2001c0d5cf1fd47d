---
- name: Ask the named guests
  hosts: "{{ 'gpu_guests' if 'gpu_guests' in groups else '!all' }}"
  gather_facts: false
  strategy: linear
  tasks:
    - name: Ask over SSH
      ansible.builtin.import_role:
        name: gpufleet.compute.gpu_verify
        tasks_from: guest

- name: Verify that guests have the GPUs they asked for
  # With no hosts, the role says so, where Ansible would skip the play and succeed.
  hosts: "{{ 'gpu_compute:gpu_controllers' if groups.gpu_compute | default([]) else 'localhost' }}"
  become: true
  gather_facts: false
  strategy: linear
  tasks:
    - name: Verify
      ansible.builtin.import_role:
        name: gpufleet.compute.gpu_verify
      vars:
        gpu_verify_computes: "{{ groups.gpu_compute | default([]) }}"
