---
# The plan has checked the variables.
- name: Audit, and fail only on what the pools manage
  vars:
    gpu_audit_only_managed: true
  when: not ansible_check_mode
  block:
    - name: Read the hosts and the cloud
      ansible.builtin.import_tasks: collect.yml

    - name: Judge them
      ansible.builtin.import_tasks: judge.yml
