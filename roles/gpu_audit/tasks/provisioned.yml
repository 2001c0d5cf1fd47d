---
- name: Audit, and fail only on what the pools manage
  ansible.builtin.include_tasks: main.yml
  vars:
    gpu_audit_snapshots: []
    __gpu_audit_only_pools: true
  when: not ansible_check_mode
