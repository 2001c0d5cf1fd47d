---
- name: Read the GPUs and Nova's settings
  gpufleet.compute._survey:

- name: Read the controllers that are outside this run
  gpufleet.compute._survey:
    host: "{{ item }}"
  delegate_to: "{{ item }}"
  loop: "{{ __gpu_plan_run.other_controllers }}"
  run_once: true
