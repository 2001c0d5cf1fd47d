---
- name: Destroy
  hosts: localhost
  gather_facts: false
  tasks:
    - name: Take the site down
      ansible.builtin.command:
        argv: ["{{ ansible_playbook_python }}", -m, gpulab, down]
        chdir: "{{ lookup('env', 'MOLECULE_SCENARIO_DIRECTORY') }}"
        removes: .lab
