---
- name: Take dead and named cards out of scheduling, whatever the pools say
  vars:
    gpu_plan_job: repair
    gpu_plan_quarantine_only: true
  block:
    - name: Plan
      ansible.builtin.import_role:
        name: gpufleet.compute.gpu_plan

    - name: Fail on a host that cannot be planned, and on no other
      ansible.builtin.fail:
        msg: "{{ gpu_plan_orders.refusal }}"
      when: gpu_plan_orders.refusal is truthy

    - name: Withdraw the cards
      ansible.builtin.include_tasks: change.yml
      when: gpu_plan_orders.changes_cards

    - name: Settle the settings of nova-compute
      ansible.builtin.import_role:
        name: gpufleet.compute.gpu_nova
        tasks_from: compute

    - name: Report the hosts that wait
      ansible.builtin.import_role:
        name: gpufleet.compute.gpu_plan
        tasks_from: pending
