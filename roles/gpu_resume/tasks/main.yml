---
- name: Check the variables
  ansible.builtin.import_role:
    name: gpufleet.compute.gpu_plan
    tasks_from: start
  vars:
    __gpu_plan_job: resume

- name: Read the hosts
  ansible.builtin.import_role:
    name: gpufleet.compute.gpu_plan
    tasks_from: survey

- name: Plan
  gpufleet.compute._roll:
    stage: plan
  run_once: true
  any_errors_fatal: true

- name: Resume the hosts
  ansible.builtin.include_tasks: resume.yml
  when: not ansible_check_mode

- name: Sum up
  ansible.builtin.import_role:
    name: gpufleet.compute.gpu_drain
    tasks_from: report
