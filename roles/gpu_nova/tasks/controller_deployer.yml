---
- name: Have the deployer apply the controllers' inputs
  ansible.builtin.import_tasks: deployer.yml
  vars:
    __gpu_nova_for_controllers: true

- name: Update the plan
  gpufleet.compute._plan:
    update: true
  run_once: true
  any_errors_fatal: true
