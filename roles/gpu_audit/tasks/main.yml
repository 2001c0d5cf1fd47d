---
- name: Read the hosts and the cloud
  ansible.builtin.import_tasks: collect.yml
  when: gpu_audit_snapshots is falsy

- name: Judge them
  ansible.builtin.import_tasks: judge.yml
