---
- name: Read the GPUs and Nova's settings
  gpufleet.compute._survey:

- name: Read what is needed of the hosts outside this run
  gpufleet.compute._survey:
    host: "{{ item }}"
  delegate_to: "{{ item }}"
  loop: "{{ __gpu_plan_run.other_hosts }}"
  run_once: true
