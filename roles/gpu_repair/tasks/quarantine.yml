---
- name: Read the hosts again
  ansible.builtin.import_role:
    name: gpufleet.compute.gpu_plan
    tasks_from: survey_again

- name: Plan for those cards alone, whatever the pools say
  ansible.builtin.import_role:
    name: gpufleet.compute.gpu_plan
    tasks_from: plan

- name: Withdraw the cards
  ansible.builtin.import_role:
    name: gpufleet.compute.gpu_host
    tasks_from: apply

- name: Settle the settings of nova-compute
  ansible.builtin.import_role:
    name: gpufleet.compute.gpu_nova
    tasks_from: compute
