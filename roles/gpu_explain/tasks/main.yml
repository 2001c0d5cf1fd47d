---
- name: Check the variables
  ansible.builtin.import_role:
    name: gpufleet.compute.gpu_plan
    tasks_from: start
  vars:
    __gpu_plan_job: explain

- name: Read the controllers' settings
  gpufleet.compute._survey:
    host: "{{ item }}"
  delegate_to: "{{ item }}"
  loop: "{{ __gpu_plan_run.other_hosts }}"
  run_once: true

- name: Ask the cloud, and choose the hosts to read
  gpufleet.compute._explain:
    stage: first
  run_once: true
  any_errors_fatal: true
  register: __gpu_explain_first

- name: Read those hosts
  gpufleet.compute._survey:
    host: "{{ item }}"
  delegate_to: "{{ item }}"
  loop: "{{ __gpu_explain_first.hosts }}"
  run_once: true

- name: See whether other hosts could change the answer
  gpufleet.compute._explain:
    stage: rest
  run_once: true
  any_errors_fatal: true
  register: __gpu_explain_rest

- name: Read the other hosts
  gpufleet.compute._survey:
    host: "{{ item }}"
  delegate_to: "{{ item }}"
  loop: "{{ __gpu_explain_rest.hosts }}"
  run_once: true

- name: Answer
  gpufleet.compute._explain:
    stage: answer
  run_once: true
  any_errors_fatal: true
