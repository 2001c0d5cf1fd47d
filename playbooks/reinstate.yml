---
- name: Return repaired or cleaned cards to scheduling
  ansible.builtin.import_playbook: provision.yml
  vars:
    __gpu_plan_reinstate: "{{ gpu_reinstate | mandatory('Name the cards, as in -e gpu_reinstate=0000:41:00.0') }}"
