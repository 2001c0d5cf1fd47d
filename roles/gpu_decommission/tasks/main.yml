---
- name: Plan
  ansible.builtin.import_role:
    name: gpufleet.compute.gpu_plan
    rolespec_validate: false  # its first task checks more, on all hosts at once
  vars:
    __gpu_plan_job: decommission

- name: Take the pools away
  any_errors_fatal: true
  block:
    - name: Withdraw and clear the cards
      ansible.builtin.import_role:
        name: gpufleet.compute.gpu_host
        tasks_from: apply

    - name: Remove the last GPU settings of nova-compute
      gpufleet.compute._apply:
        stage: compute

    - name: Remove unused aliases, one controller at a time
      gpufleet.compute._apply:
        stage: controller
      register: __gpu_decommission_controller

    - name: Call the deployer for the controllers
      ansible.builtin.include_role:
        name: gpufleet.compute.gpu_nova
        tasks_from: controller_deployer
      when: __gpu_decommission_controller.needs_deployer

    - name: Delete unused flavors, classes and traits
      gpufleet.compute._apply:
        stage: flavors
      run_once: true

    - name: Remove the collection's files, and retire the service if asked
      gpufleet.compute._apply:
        stage: clean-up

- name: Sum up
  ansible.builtin.import_role:
    name: gpufleet.compute.gpu_plan
    tasks_from: finish
