---
# The order keeps guests safe: nothing can be scheduled on a device by the time that its card changes.
- name: Fence what is withdrawn
  ansible.builtin.include_role:
    name: gpufleet.compute.gpu_placement
    tasks_from: providers
  vars:
    gpu_placement_action: Fence
    gpu_placement_providers: "{{ gpu_plan_orders.fence }}"
  when: gpu_plan_orders.fence is truthy

- name: Record the quarantine
  gpufleet.compute._quarantine:
    add: "{{ gpu_plan_orders.quarantine }}"
  when: gpu_plan_orders.quarantine is truthy

- name: Withdraw it from nova-compute
  ansible.builtin.include_role:
    name: gpufleet.compute.gpu_nova
    tasks_from: set_compute
  vars:
    gpu_nova_change: "{{ gpu_plan_orders.withdraw }}"
  when: gpu_plan_orders.withdraw is truthy

- name: Withdraw it from the deployer's inputs
  ansible.builtin.include_role:
    name: gpufleet.compute.gpu_nova
    tasks_from: inputs
  vars:
    gpu_nova_order: "{{ gpu_plan_orders.interim_inputs }}"
  when: gpu_plan_orders.interim_inputs is truthy

- name: Retire its providers
  ansible.builtin.include_role:
    name: gpufleet.compute.gpu_nova
    tasks_from: retire
  vars:
    gpu_nova_retired: "{{ gpu_plan_orders.retire }}"
  when: gpu_plan_orders.retire is truthy

- name: Lay out the cards
  gpufleet.compute.gpu_layout:
    cards: "{{ gpu_plan_orders.layout }}"
    libvirt_uri: "{{ gpu_libvirt_uri | default(omit, true) }}"
  when: gpu_plan_orders.layout is truthy

- name: Look again
  ansible.builtin.include_role:
    name: gpufleet.compute.gpu_plan
    tasks_from: plan
  when: not ansible_check_mode
