---
- name: Check the variables
  ansible.builtin.import_role:
    name: gpufleet.compute.gpu_plan
    tasks_from: variables
  vars:
    gpu_plan_job: audit

- name: Read the hosts and the cloud
  ansible.builtin.import_tasks: collect.yml
  when: gpu_plan_settings.gpu_audit_snapshots is falsy

- name: Judge them
  ansible.builtin.import_tasks: judge.yml
