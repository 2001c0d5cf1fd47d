---
- name: Prepare the moves, or stop the guests that cannot move
  gpufleet.compute._maintain:
    stage: drain

- name: Move the guests, and check each on its new host
  gpufleet.compute._move:
    number: "{{ gpu_drain_step.number }}"
  delegate_to: "{{ gpu_drain_step.host }}"
  loop: "{{ __gpu_drain_round.moves[inventory_hostname] }}"
  loop_control:
    loop_var: gpu_drain_step
    label: "{{ gpu_drain_step.server }}"

- name: Continue until the hosts are empty
  ansible.builtin.import_tasks: empty.yml
