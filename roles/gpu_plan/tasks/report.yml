---
- name: Summary
  gpufleet.compute._report:
  run_once: true
  any_errors_fatal: true
  register: __gpu_plan_report
