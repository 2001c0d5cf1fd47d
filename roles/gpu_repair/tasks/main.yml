---
- name: Check the variables
  ansible.builtin.import_role:
    name: gpufleet.compute.gpu_plan
    tasks_from: variables
  vars:
    gpu_plan_job: repair

- name: Repair between two audits
  vars:
    gpu_audit_computes: "{{ gpu_repair_computes }}"
    gpu_audit_controllers: "{{ gpu_repair_controllers }}"
    gpu_plan_computes: "{{ gpu_repair_computes }}"
    gpu_plan_controllers: "{{ gpu_repair_controllers }}"
  block:
    - name: Start without failures
      ansible.builtin.set_fact:
        gpu_repair_failures: []

    - name: Read the hosts and the cloud
      ansible.builtin.include_role: &collect
        name: gpufleet.compute.gpu_audit
        tasks_from: collect

    - name: Work out the repairs
      ansible.builtin.import_tasks: plan.yml
      vars:
        gpu_repair_show: "{{ 'preview' if ansible_check_mode else 'intentions' }}"

    - name: Carry them out
      ansible.builtin.include_tasks: apply.yml
      vars:
        gpu_repair_orders: "{{ gpu_repair_plan.orders[inventory_hostname] }}"
      when: inventory_hostname in gpu_repair_plan.orders

    # Last, since it restarts nova-compute, which some releases do not survive while an mdev is missing.
    - name: Quarantine
      ansible.builtin.include_tasks: quarantine.yml
      when: gpu_repair_plan.quarantines

    - name: Read the hosts and the cloud again
      ansible.builtin.include_role: *collect
      when:
        - gpu_repair_plan.orders is truthy or gpu_repair_plan.quarantines
        - not ansible_check_mode

    - name: Audit the result
      when: not ansible_check_mode
      block:
        - name: Judge it
          ansible.builtin.include_role:
            name: gpufleet.compute.gpu_audit
            tasks_from: judge
      always:
        - name: List what is left for a person
          ansible.builtin.import_tasks: plan.yml
          vars:
            gpu_repair_show: remainder
  always:
    - name: Fail on the repairs that failed
      ansible.builtin.fail:
        msg: "{{ gpu_repair_failures }}"
      when: gpu_repair_failures is truthy
