---
- name: End the moves that a killed run has begun
  ansible.builtin.import_role:
    name: gpufleet.compute.gpu_drain
    tasks_from: empty

- name: Audit the hosts, start their guests, and enable them
  gpufleet.compute._maintain:
    stage: resume
