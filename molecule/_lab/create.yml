---
- name: Create
  hosts: localhost
  gather_facts: false
  tasks:
    - name: Start the site
      ansible.builtin.command:
        argv: ["{{ ansible_playbook_python }}", -m, gpulab, up, site.yml]
        chdir: "{{ lookup('env', 'MOLECULE_SCENARIO_DIRECTORY') }}"
        creates: .lab/inventory.yml
