---
# A flavor that cannot be made is refused before any host changes.
- name: Rehearse the flavors
  gpufleet.compute.gpu_flavor:
    cloud: "{{ gpu_cloud }}"
    flavors: "{{ gpu_plan_orders.flavors }}"
    recreate: "{{ gpu_flavors_recreate | default(omit) }}"
  check_mode: true
  diff: false
  changed_when: false
  run_once: true
  any_errors_fatal: true
  delegate_to: localhost
  vars:
    ansible_become: false
    ansible_python_interpreter: "{{ ansible_playbook_python }}"
  when: gpu_plan_orders.flavors is truthy and not ansible_check_mode
