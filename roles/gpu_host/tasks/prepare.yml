---
- name: Set up the kernel
  gpufleet.compute.gpu_kernel:
    iommu: "{{ gpu_plan_orders.kernel.iommu | default(omit) }}"
    allow_unsafe_interrupts: "{{ gpu_plan_orders.kernel.allow_unsafe_interrupts | default(omit) }}"
  when: gpu_plan_orders.kernel is truthy

- name: Install NVIDIA's driver
  ansible.builtin.include_tasks: driver.yml
  when: gpu_plan_orders.driver is truthy

- name: Keep the saved layout through the reboot
  gpufleet.compute.gpu_boot_unit:
  when: gpu_plan_orders.boot_unit is truthy

# Guests may have come since the plan was made.
- name: Look again
  ansible.builtin.include_role:
    name: gpufleet.compute.gpu_plan
    tasks_from: plan
  when: not ansible_check_mode

# Hosts with the same item share an include, and includes run one after another. So each controller has its own turn.
- name: Reboot in turns
  ansible.builtin.include_tasks: reboot.yml
  loop:
    - "{{ inventory_hostname if inventory_hostname in gpu_host_controllers else 'all but controllers' }}"
  loop_control:
    loop_var: gpu_host_turn
  when: gpu_plan_orders.reboot is truthy

- name: Look again after the reboot
  ansible.builtin.include_role:
    name: gpufleet.compute.gpu_plan
    tasks_from: plan
  when: gpu_plan_orders.reboot is truthy and not ansible_check_mode
