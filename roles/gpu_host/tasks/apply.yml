---
- name: Prepare the host
  ansible.builtin.include_tasks: prepare.yml
  when: gpu_plan_orders.prepares

# Interrupts may turn out not to be remapped, or the driver may have had to wait for nouveau to go.
- name: Prepare what the reboot has shown to be missing
  ansible.builtin.include_tasks: prepare.yml
  when: gpu_plan_orders.prepares and not ansible_check_mode

# A card shows its VFs only on NVIDIA's driver, and its types only once those are on: three rounds at most.
- name: Change the cards
  ansible.builtin.include_tasks: change.yml
  when: gpu_plan_orders.changes_cards

- name: Change the cards that now show more
  ansible.builtin.include_tasks: change.yml
  when: gpu_plan_orders.changes_cards and not ansible_check_mode

- name: Change the cards that only now show their types
  ansible.builtin.include_tasks: change.yml
  when: gpu_plan_orders.changes_cards and not ansible_check_mode

- name: Restore the layout at every boot
  gpufleet.compute.gpu_boot_unit:
    planned_cards: "{{ gpu_plan_orders.layout or omit }}"
  when: gpu_plan_orders.boot_unit is truthy
