---
- name: Set up the cards
  hosts: gpu_compute
  become: true
  gather_facts: false
  roles:
    - gpufleet.compute.gpu_host
