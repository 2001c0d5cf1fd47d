---
- name: Enable the compute service, unless someone else disabled it
  gpufleet.compute.nova_service_pause:
    cloud: "{{ lookup('gpufleet.compute._cloud') }}"
    host: "{{ gpu_nova_identity }}"
    state: resumed
    temporary: true
  delegate_to: localhost
  vars:
    ansible_become: false
    ansible_python_interpreter: "{{ ansible_playbook_python }}"
  changed_when: gpu_nova_was_paused
