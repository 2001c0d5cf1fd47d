---
- name: Delete the canaries
  gpufleet.compute.gpu_canary:
    cloud: "{{ lookup('gpufleet.compute._setting', 'gpu_cloud') }}"
    state: absent
    timeout: "{{ __gpu_plan_run.gpu_verify_canary_timeout }}"
  run_once: true
  any_errors_fatal: true
  delegate_to: localhost
  vars:
    ansible_become: false
    ansible_python_interpreter: "{{ ansible_playbook_python }}"
