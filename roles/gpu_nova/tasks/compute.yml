---
- name: Refuse to offer cards that are not set up
  ansible.builtin.fail:
    msg: The cards of {{ inventory_hostname }} are not as planned. Run the gpu_host role before gpu_nova.
  when: gpu_plan_orders.changes_cards and not ansible_check_mode

- name: Offer the pools
  ansible.builtin.include_tasks: set_compute.yml
  vars:
    gpu_nova_change: "{{ gpu_plan_orders.compute }}"
  when: gpu_plan_orders.compute is truthy

# It may have been killed between deleting providers and telling nova-compute.
- name: End the pause that a killed run left
  ansible.builtin.include_tasks: retire.yml
  vars:
    gpu_nova_retired: []
  when: gpu_plan_orders.resume and gpu_plan_orders.compute is falsy

- name: Offer the pools in the deployer's inputs
  ansible.builtin.include_tasks: inputs.yml
  vars:
    gpu_nova_order: "{{ gpu_plan_orders.inputs }}"
  when:
    - gpu_plan_orders.inputs is truthy
    - ansible_check_mode or not gpu_plan_orders.inputs_wait
