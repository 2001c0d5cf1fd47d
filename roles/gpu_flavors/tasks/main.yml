---
- name: Plan
  ansible.builtin.import_role:
    name: gpufleet.compute.gpu_plan
  vars:
    gpu_plan_makes_flavors: true

- name: Make the flavors
  ansible.builtin.import_tasks: apply.yml
