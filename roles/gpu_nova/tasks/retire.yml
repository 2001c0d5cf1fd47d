---
- name: Delete providers between builds
  ansible.builtin.import_tasks: paused.yml
  vars:
    gpu_nova_tasks: delete_providers.yml
