---
- name: Destroy
  hosts: localhost
  gather_facts: false
  tasks:
    - name: End the virtual machine
      ansible.builtin.command:
        argv: ["{{ ansible_playbook_python }}", -m, gpulab.vm, down]
        chdir: "{{ lookup('env', 'MOLECULE_SCENARIO_DIRECTORY') }}"
        removes: .lab
