---
- name: Check the variables
  ansible.builtin.import_role:
    name: gpufleet.compute.gpu_plan
    tasks_from: start
  vars:
    __gpu_plan_job: adopt

- name: Read the hosts
  ansible.builtin.import_role:
    name: gpufleet.compute.gpu_plan
    tasks_from: survey

- name: Write the pools
  gpufleet.compute._adopt:
  run_once: true
  any_errors_fatal: true
