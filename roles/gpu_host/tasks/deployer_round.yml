---
- name: Write the deployer's inputs
  gpufleet.compute._apply:
    stage: compute
    only_before_call: true

- name: Have the deployer apply them
  ansible.builtin.import_role:
    name: gpufleet.compute.gpu_nova
    tasks_from: deployer

- name: Update the plan
  gpufleet.compute._plan:
    update: true
  run_once: true
  any_errors_fatal: true
  register: __gpu_host_plan

- name: Continue with the next round
  ansible.builtin.include_tasks: "{{ __gpu_host_plan.needs_deployer | ternary('deployer_round.yml', 'apply.yml') }}"
  when: __gpu_host_plan.unfinished
