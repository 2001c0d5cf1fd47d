---
- name: Plan
  ansible.builtin.import_role:
    name: gpufleet.compute.gpu_plan
  vars:
    __gpu_plan_job: gpu_nova

- name: Set up the computes, and then the controllers
  any_errors_fatal: true
  block:
    - name: Set up nova-compute
      ansible.builtin.import_tasks: compute.yml

    - name: Set up the control plane
      ansible.builtin.import_tasks: controller.yml

- name: Sum up
  ansible.builtin.import_role:
    name: gpufleet.compute.gpu_plan
    tasks_from: report
