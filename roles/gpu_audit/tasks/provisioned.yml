---
- name: Audit, and fail only on what the pools manage
  ansible.builtin.import_tasks: main.yml
  vars:
    gpu_audit_snapshots: []
    gpu_audit_only_managed: true
  when: not ansible_check_mode
