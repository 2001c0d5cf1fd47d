---
- name: Read the controllers that are outside this run
  ansible.builtin.include_tasks: other_controller.yml
  loop: "{{ gpu_plan_controllers | difference(ansible_play_hosts_all) | sort }}"
  loop_control:
    loop_var: gpu_plan_controller
  when: inventory_hostname == ansible_play_batch[0]

- name: Survey and plan
  ansible.builtin.import_tasks: plan.yml
