---
- name: Change providers in Placement | {{ gpu_placement_action }}
  gpufleet.compute.placement_provider:
    cloud: "{{ lookup('gpufleet.compute._cloud') }}"
    providers: "{{ gpu_placement_providers }}"
    timeout: "{{ gpu_timeout | default(omit, true) }}"
  delegate_to: localhost
  vars:
    ansible_become: false
    ansible_python_interpreter: "{{ ansible_playbook_python }}"
