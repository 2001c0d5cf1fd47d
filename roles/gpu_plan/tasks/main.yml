---
- name: Check the variables
  ansible.builtin.import_tasks: start.yml

- name: Read the hosts
  ansible.builtin.import_tasks: survey.yml

- name: Plan
  ansible.builtin.import_tasks: plan.yml
