---
# A nova-compute on this host reads the same file, and restarts too.
- name: Configure the control plane
  ansible.builtin.include_tasks: paused.yml
  vars:
    gpu_nova_tasks: restart_controller.yml
  when: gpu_plan_orders.controller is truthy

- name: Configure them in the deployer's inputs
  ansible.builtin.include_tasks: inputs.yml
  vars:
    gpu_nova_order: "{{ gpu_plan_orders.controller_inputs }}"
  when: gpu_plan_orders.controller_inputs is truthy
