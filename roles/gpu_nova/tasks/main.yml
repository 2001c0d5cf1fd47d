---
- name: Plan
  ansible.builtin.import_role:
    name: gpufleet.compute.gpu_plan

- name: Set up the computes, and then the controllers
  any_errors_fatal: true
  block:
    - name: Set up nova-compute
      ansible.builtin.import_tasks: compute.yml

    - name: Set up the control plane
      ansible.builtin.import_tasks: controller.yml
      throttle: 1

- name: Report the hosts that wait
  ansible.builtin.import_role:
    name: gpufleet.compute.gpu_plan
    tasks_from: pending
