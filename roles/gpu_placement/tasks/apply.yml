---
- name: See the pools arrive in Placement
  gpufleet.compute._apply:
    stage: placement
