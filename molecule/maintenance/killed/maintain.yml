---
# Ansible loads the callback beside this file.
- name: Maintain, and be killed
  ansible.builtin.import_playbook: gpufleet.compute.maintain
