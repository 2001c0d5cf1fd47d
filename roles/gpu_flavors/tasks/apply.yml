---
- name: Set the pools' flavors
  gpufleet.compute.gpu_flavor:
    cloud: "{{ lookup('gpufleet.compute._cloud') }}"
    flavors: "{{ gpu_plan_orders.flavors }}"
    recreate: "{{ gpu_plan_settings.gpu_flavors_recreate }}"
  run_once: true
  any_errors_fatal: true
  delegate_to: localhost
  vars:
    ansible_become: false
    ansible_python_interpreter: "{{ ansible_playbook_python }}"
  when: gpu_plan_orders.flavors is truthy
