---
- name: Check the variables
  ansible.builtin.import_role:
    name: gpufleet.compute.gpu_plan
    tasks_from: start
  vars:
    __gpu_plan_job: drain

- name: Read the hosts
  ansible.builtin.import_role:
    name: gpufleet.compute.gpu_plan
    tasks_from: survey

- name: Plan
  gpufleet.compute._roll:
    stage: plan
  run_once: true
  any_errors_fatal: true

- name: Drain the hosts
  ansible.builtin.include_tasks: drain.yml
  when: not ansible_check_mode

- name: Sum up
  ansible.builtin.import_tasks: report.yml
