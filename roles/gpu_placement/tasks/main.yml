---
- name: Plan
  ansible.builtin.import_role:
    name: gpufleet.compute.gpu_plan

- name: See the pools arrive in Placement
  ansible.builtin.import_tasks: apply.yml
