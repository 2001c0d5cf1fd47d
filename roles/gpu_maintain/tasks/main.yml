---
- name: Plan
  ansible.builtin.import_tasks: plan.yml
  vars:
    __gpu_maintain_job: gpu_maintain

- name: Take the hosts through their turn
  ansible.builtin.include_tasks: turn.yml
  when: not ansible_check_mode

- name: End the roll
  ansible.builtin.import_tasks: finish.yml
