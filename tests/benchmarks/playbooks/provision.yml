---
# Run from here, it finds the callback that counts.
- name: Provision
  ansible.builtin.import_playbook: gpufleet.compute.provision
