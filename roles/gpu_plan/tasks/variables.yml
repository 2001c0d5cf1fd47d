---
# Every role starts with this. The result has the variables that hold for the whole fleet.
- name: Check the variables of all hosts
  gpufleet.compute._variables:
    job: "{{ gpu_plan_job | default('plan') }}"
  run_once: true
  any_errors_fatal: true
  register: gpu_plan_settings
