---
# Nothing here fails: what cannot be read becomes a finding or a skipped check.
# A server that is the same before and after the hosts are read was not on the move in between.
- name: Read the cloud
  gpufleet.compute.gpu_cloud_info:
    cloud: "{{ lookup('gpufleet.compute._cloud') }}"
    gather: [providers, servers, migrations]
    strict: false
  run_once: true
  delegate_to: localhost
  vars:
    ansible_become: false
    ansible_python_interpreter: "{{ ansible_playbook_python }}"
  when: gpu_plan_settings.has_cloud
  failed_when: false
  register: gpu_audit_cloud_before

- name: Probe the GPUs
  gpufleet.compute.gpu_facts:
    libvirt_uri: "{{ gpu_libvirt_uri | default(omit, true) }}"
  when: inventory_hostname in gpu_audit_computes
  ignore_unreachable: true
  failed_when: false
  register: gpu_audit_probe

- name: Read Nova's GPU settings
  gpufleet.compute.nova_gpu_config_info:
    services: >-
      {{ (['compute'] if inventory_hostname in gpu_audit_computes else [])
         + (['api', 'scheduler', 'conductor', 'placement'] if inventory_hostname in gpu_audit_controllers else []) }}
    config_files: "{{ gpu_nova_config_files | default(omit, true) }}"
    nova_version: "{{ gpu_nova_version | default(omit, true) }}"
  when: gpu_audit_probe is reachable
  ignore_unreachable: true
  failed_when: false
  register: gpu_audit_nova

- name: Keep the survey
  ansible.builtin.set_fact:
    gpu_audit_survey:
      probe: "{{ gpu_audit_probe }}"
      nova: "{{ gpu_audit_nova }}"
      pools: "{{ gpu_pools | default([]) if inventory_hostname in gpu_audit_computes else [] }}"
      deployer: "{{ gpu_nova_deployer | default('', true) }}"
      quarantine: "{{ gpu_quarantine | default([]) }}"

- name: Read the controllers that are outside this run
  ansible.builtin.include_tasks: other_controller.yml
  loop: "{{ gpu_audit_controllers | difference(ansible_play_hosts_all) | sort }}"
  loop_control:
    loop_var: gpu_audit_controller
  when: inventory_hostname == ansible_play_batch[0]

- name: Read the cloud again
  gpufleet.compute.gpu_cloud_info:
    cloud: "{{ lookup('gpufleet.compute._cloud') }}"
    gather: [providers, hypervisors, flavors, servers, migrations, history]
    strict: false
  run_once: true
  delegate_to: localhost
  vars:
    ansible_become: false
    ansible_python_interpreter: "{{ ansible_playbook_python }}"
  when: gpu_plan_settings.has_cloud
  failed_when: false
  register: gpu_audit_cloud_after
