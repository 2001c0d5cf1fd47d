---
- name: Set the pools' flavors
  gpufleet.compute.gpu_flavor:
    cloud: "{{ gpu_cloud }}"
    flavors: "{{ gpu_plan_orders.flavors }}"
    recreate: "{{ gpu_flavors_recreate | default(omit) }}"
  run_once: true
  any_errors_fatal: true
  delegate_to: localhost
  vars:
    ansible_become: false
    ansible_python_interpreter: "{{ ansible_playbook_python }}"
  when: gpu_plan_orders.flavors is truthy
