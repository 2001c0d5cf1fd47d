---
- name: Read the hosts again, if anything has changed
  gpufleet.compute._survey:
    again: true
