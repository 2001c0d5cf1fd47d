---
# Every role starts with this. The result has the variables that hold for the whole fleet.
- name: Check the variables of all hosts
  gpufleet.compute._start:
    job: "{{ __gpu_plan_job | default('gpu_plan') }}"
  run_once: true
  any_errors_fatal: true
  register: __gpu_plan_run
