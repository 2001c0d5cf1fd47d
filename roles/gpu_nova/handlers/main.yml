---
# As a handler, it adds no task to a run that calls no deployer.
- name: Call the deployer for the controllers
  ansible.builtin.include_tasks: controller_deployer.yml
