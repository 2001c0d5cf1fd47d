---
- name: Disable the compute service
  gpufleet.compute._maintain:
    stage: disable

- name: Empty the hosts
  ansible.builtin.import_tasks: empty.yml
