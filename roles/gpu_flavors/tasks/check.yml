---
# A flavor that cannot be made is refused before any host changes, also one that still waits for its cards.
- name: Rehearse the flavors
  gpufleet.compute.gpu_flavor:
    cloud: "{{ lookup('gpufleet.compute._cloud') }}"
    flavors: "{{ gpu_plan_fleet.declared_flavors }}"
    recreate: "{{ gpu_plan_settings.gpu_flavors_recreate or gpu_flavors_made_later | default(false) }}"
  check_mode: true
  diff: false
  changed_when: false
  run_once: true
  any_errors_fatal: true
  delegate_to: localhost
  vars:
    ansible_become: false
    ansible_python_interpreter: "{{ ansible_playbook_python }}"
  when: gpu_plan_fleet.declared_flavors is truthy
