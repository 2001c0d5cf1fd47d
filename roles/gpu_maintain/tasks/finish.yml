---
- name: Clear the records of the roll
  gpufleet.compute._maintain:
    stage: end

- name: Sum up
  ansible.builtin.import_role:
    name: gpufleet.compute.gpu_drain
    tasks_from: report
