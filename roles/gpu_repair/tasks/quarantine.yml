---
- name: Keep dead and listed cards out of scheduling
  block:
    - name: Quarantine them
      ansible.builtin.include_role:
        name: gpufleet.compute.gpu_host
        tasks_from: quarantine
      vars:
        gpu_plan_dead_cards: "{{ gpu_repair_plan.dead_cards[inventory_hostname] | default([]) }}"
  rescue:
    - name: Note the failure
      ansible.builtin.import_tasks: note_failure.yml
