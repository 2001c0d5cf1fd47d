---
- name: Plan
  ansible.builtin.import_role:
    name: gpufleet.compute.gpu_plan
  vars:
    __gpu_plan_job: gpu_placement

- name: Apply the plan
  ansible.builtin.import_tasks: apply.yml

- name: Sum up
  ansible.builtin.import_role:
    name: gpufleet.compute.gpu_plan
    tasks_from: report
