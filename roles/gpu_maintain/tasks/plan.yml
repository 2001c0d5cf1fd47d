---
- name: Check the variables
  ansible.builtin.import_role:
    name: gpufleet.compute.gpu_plan
    tasks_from: start
  vars:
    __gpu_plan_job: "{{ __gpu_maintain_job }}"

- name: Read the hosts
  ansible.builtin.import_role:
    name: gpufleet.compute.gpu_plan
    tasks_from: survey

- name: Check the new driver
  gpufleet.compute._maintain:
    stage: check

- name: Plan
  gpufleet.compute._roll:
    stage: plan
  run_once: true
  any_errors_fatal: true

- name: Note the roll on each host
  gpufleet.compute._maintain:
    stage: begin
