---
- name: Run one module
  hosts: gpu_compute
  become: true
  gather_facts: false
  tasks:
    - name: Ping
      ansible.builtin.ping:
