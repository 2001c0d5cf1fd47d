---
- name: Disturb no server that is being built
  block:
    - name: Keep new servers away
      gpufleet.compute.nova_service_pause:
        cloud: "{{ gpu_cloud }}"
        host: "{{ gpu_nova_identity }}"
        timeout: "{{ gpu_timeout | default(omit) }}"
      delegate_to: localhost
      vars:
        ansible_become: false
        ansible_python_interpreter: "{{ ansible_playbook_python }}"
      when: gpu_nova_identity is truthy and not ansible_check_mode
      changed_when: false

    - name: Make the change
      ansible.builtin.include_tasks: "{{ gpu_nova_tasks }}"
  always:
    - name: Let them come again
      ansible.builtin.import_tasks: resume.yml
      when: gpu_nova_identity is truthy and not ansible_check_mode
