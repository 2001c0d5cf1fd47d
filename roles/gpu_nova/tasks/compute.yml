---
- name: Offer the pools in nova-compute
  gpufleet.compute._apply:
    stage: compute
