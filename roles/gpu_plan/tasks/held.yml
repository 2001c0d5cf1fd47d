---
- name: Refuse what would take a device from a guest
  ansible.builtin.fail:
    msg: "{{ gpu_plan_orders.held + ['All else is done. Run again once those guests have gone.'] }}"
  when: gpu_plan_orders.held is truthy
