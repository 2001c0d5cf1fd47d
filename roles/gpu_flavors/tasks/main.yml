---
- name: Plan
  ansible.builtin.import_role:
    name: gpufleet.compute.gpu_plan

- name: Make the flavors
  ansible.builtin.import_tasks: apply.yml
