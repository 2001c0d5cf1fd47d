---
- name: Change nova-compute between builds
  ansible.builtin.import_tasks: paused.yml
  vars:
    gpu_nova_tasks: restart_compute.yml
