---
- name: Plan
  gpufleet.compute._plan:
  run_once: true
  any_errors_fatal: true
