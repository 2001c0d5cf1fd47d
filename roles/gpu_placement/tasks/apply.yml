---
- name: Bring Placement to the plan
  ansible.builtin.include_tasks: providers.yml
  vars:
    gpu_placement_action: Await and tag
    gpu_placement_providers: "{{ gpu_plan_orders.placement }}"
  when: gpu_plan_orders.placement is truthy

- name: End the quarantine of the cards that are offered again
  gpufleet.compute._quarantine:
    remove: "{{ gpu_plan_orders.reinstate }}"
  when: gpu_plan_orders.reinstate is truthy
