---
- name: Configure the controllers, one at a time
  gpufleet.compute._apply:
    stage: controller
