---
- name: Plan
  ansible.builtin.import_role:
    name: gpufleet.compute.gpu_plan
  vars:
    gpu_plan_cards_only: true

- name: Set up the cards
  ansible.builtin.import_tasks: apply.yml
  vars:
    gpu_plan_cards_only: true

- name: List the cards that guests hold
  ansible.builtin.import_role:
    name: gpufleet.compute.gpu_plan
    tasks_from: held
