---
# Ansible loads the callback beside this file.
- name: Provision, and be killed
  ansible.builtin.import_playbook: gpufleet.compute.provision
