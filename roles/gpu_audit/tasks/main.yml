---
- name: Check the variables
  ansible.builtin.import_role:
    name: gpufleet.compute.gpu_plan
    tasks_from: start
  vars:
    __gpu_plan_job: audit

- name: Read the hosts
  ansible.builtin.import_role:
    name: gpufleet.compute.gpu_plan
    tasks_from: survey
  when: __gpu_plan_run.gpu_audit_snapshots is falsy

- name: Audit
  gpufleet.compute._audit:
    only_pools: "{{ __gpu_audit_only_pools | default(false) }}"
  run_once: true
  any_errors_fatal: true
