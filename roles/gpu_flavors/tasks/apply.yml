---
- name: Set the pools' flavors
  gpufleet.compute._apply:
    stage: flavors
  run_once: true
  any_errors_fatal: true
