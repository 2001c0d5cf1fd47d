---
- name: Configure the controllers, one at a time
  gpufleet.compute._apply:
    stage: controller
  notify: "{{ __gpu_plan_run.may_call_deployer | ternary('Call the deployer for the controllers', []) }}"
