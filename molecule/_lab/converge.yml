---
- name: Converge
  ansible.builtin.import_playbook: gpufleet.compute.provision
