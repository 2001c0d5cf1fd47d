---
- name: Disturb no server that Nova is working on
  block:
    - name: Keep new servers away
      gpufleet.compute.nova_service_pause:
        cloud: "{{ lookup('gpufleet.compute._cloud') }}"
        host: "{{ gpu_nova_identity }}"
        temporary: true
        timeout: "{{ gpu_timeout | default(omit, true) }}"
      delegate_to: localhost
      vars:
        ansible_become: false
        ansible_python_interpreter: "{{ ansible_playbook_python }}"
      when: gpu_nova_identity is truthy and not ansible_check_mode
      changed_when: false

    - name: Make the change
      ansible.builtin.include_tasks: "{{ gpu_nova_tasks }}"
  always:
    - name: End the pause
      ansible.builtin.import_tasks: resume.yml
      when: gpu_nova_identity is truthy and not ansible_check_mode
