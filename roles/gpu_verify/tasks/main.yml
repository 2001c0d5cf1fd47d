---
- name: Check the variables
  ansible.builtin.import_role:
    name: gpufleet.compute.gpu_plan
    tasks_from: start
  vars:
    __gpu_plan_job: verify

- name: Check what is needed
  ansible.builtin.assert:
    that:
      - __gpu_plan_run.has_cloud
      - __gpu_plan_run.gpu_verify_canary_image is truthy or not __gpu_plan_run.gpu_verify_canaries
    fail_msg: Set gpu_cloud, which has the servers' flavors. For canaries, also set gpu_verify_canary_image to an id.
    quiet: true
  run_once: true
  any_errors_fatal: true

# First, so that their GPUs count as free.
- name: Delete what a killed run left
  ansible.builtin.import_tasks: delete_canaries.yml
  when: __gpu_plan_run.gpu_verify_canaries

- name: Read the hosts
  ansible.builtin.import_role:
    name: gpufleet.compute.gpu_plan
    tasks_from: survey

- name: Choose the guests to ask and the canaries to boot
  gpufleet.compute._verify:
    step: plan
  run_once: true
  any_errors_fatal: true
  register: gpu_verify_plan

- name: Ask the named guests through their agent
  gpufleet.compute.guest_gpu_info:
    domains: "{{ gpu_verify_plan.agents[inventory_hostname] }}"
    libvirt_uri: "{{ gpu_libvirt_uri | default(omit, true) }}"
    timeout: "{{ gpu_verify_guest_timeout | default(30, true) }}"
  when: gpu_verify_plan.agents[inventory_hostname] | default([]) is truthy
  ignore_unreachable: true
  failed_when: false
  register: gpu_verify_agents

- name: Start from the canaries that do not fit
  ansible.builtin.set_fact:
    gpu_verify_canary_outcomes: "{{ gpu_verify_plan.left_out }}"
  run_once: true

- name: Try the canaries
  ansible.builtin.include_tasks: canaries.yml
  loop: "{{ gpu_verify_plan.batches }}"
  loop_control:
    loop_var: gpu_verify_batch
    label: "{{ gpu_verify_batch.canaries | length }} canaries"

- name: Judge the guests
  gpufleet.compute._verify:
    step: report
    guests: "{{ gpu_verify_guests }}"
  run_once: true
  any_errors_fatal: true
