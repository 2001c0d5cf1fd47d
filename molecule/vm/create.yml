---
- name: Create
  hosts: localhost
  gather_facts: false
  tasks:
    - name: Boot the virtual machine
      ansible.builtin.command:
        argv: ["{{ ansible_playbook_python }}", -m, gpulab.vm, up]
        chdir: "{{ lookup('env', 'MOLECULE_SCENARIO_DIRECTORY') }}"
        creates: .lab/inventory.yml
