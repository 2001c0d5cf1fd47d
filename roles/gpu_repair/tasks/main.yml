---
- name: Check the variables
  ansible.builtin.import_role:
    name: gpufleet.compute.gpu_plan
    tasks_from: start
  vars:
    __gpu_plan_job: repair

- name: Read the hosts
  ansible.builtin.import_role:
    name: gpufleet.compute.gpu_plan
    tasks_from: survey

- name: Match the findings with repairs
  gpufleet.compute._repair:
  run_once: true
  any_errors_fatal: true
  register: __gpu_repair_plan

# A failure holds up only its own kind of repair. The host stays in the run for the others, and for the audit.
- name: Carry out the repairs
  gpufleet.compute._apply:
    stage: repair

# This comes last, since it restarts nova-compute, which some releases do not survive while an mdev is missing.
- name: Keep dead and listed cards out of scheduling
  ansible.builtin.include_tasks: quarantine.yml
  when: __gpu_repair_plan.quarantines

- name: Read the hosts again
  ansible.builtin.import_role:
    name: gpufleet.compute.gpu_plan
    tasks_from: survey_again

- name: Audit and sum up
  ansible.builtin.import_role:
    name: gpufleet.compute.gpu_plan
    tasks_from: finish
