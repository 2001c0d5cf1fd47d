---
- name: Plan
  ansible.builtin.import_role:
    name: gpufleet.compute.gpu_plan
  vars:
    __gpu_plan_job: gpu_host

- name: Set up the cards
  ansible.builtin.import_tasks: apply.yml

- name: Sum up
  ansible.builtin.import_role:
    name: gpufleet.compute.gpu_plan
    tasks_from: finish
