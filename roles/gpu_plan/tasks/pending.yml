---
- name: Say why this host is pending
  ansible.builtin.debug:
    msg: "{{ gpu_plan_orders.pending }}"
  when: gpu_plan_orders.pending is truthy
