---
# Nova may refuse a move, and tenants go on acting, so each round is planned from what the hosts show now.
- name: Read the hosts' guests
  gpufleet.compute._maintain:
    stage: read

- name: Plan the next moves
  gpufleet.compute._roll:
    stage: moves
  run_once: true
  any_errors_fatal: true
  register: __gpu_drain_round

- name: Take that round
  ansible.builtin.include_tasks: round.yml
  when: __gpu_drain_round.unfinished
