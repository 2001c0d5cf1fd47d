---
- name: Audit the GPU capacity
  # Saved snapshots need no inventory. Without either, the role says so, where Ansible would skip the play and succeed.
  hosts: >-
    {{ 'gpu_compute:gpu_controllers'
       if groups.gpu_compute | default([]) and not gpu_audit_snapshots | default([]) else 'localhost' }}
  become: true
  gather_facts: false
  strategy: linear
  tasks:
    - name: Audit
      ansible.builtin.import_role:
        name: gpufleet.compute.gpu_audit
      vars:
        gpu_audit_computes: "{{ groups.gpu_compute | default([]) }}"
