---
# One round. A card shows more after each change, so the plan is updated until nothing is left to do.
- name: Change the hosts
  gpufleet.compute._apply:
    stage: hardware

- name: Update the plan
  gpufleet.compute._plan:
    update: true
  run_once: true
  any_errors_fatal: true
  register: __gpu_host_plan

- name: Continue with the next round
  ansible.builtin.include_tasks: "{{ __gpu_host_plan.needs_deployer | ternary('deployer_round.yml', 'apply.yml') }}"
  when: __gpu_host_plan.unfinished
