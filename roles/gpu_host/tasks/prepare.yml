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

- name: Reboot and look again
  ansible.builtin.include_tasks: reboot.yml
  when: gpu_plan_orders.reboot is truthy
