---
- name: Plan the GPU pools
  # Without computes the first task says so, where Ansible would skip the plays and succeed.
  hosts: "{{ 'gpu_compute:gpu_controllers' if groups.gpu_compute | default([]) else 'localhost' }}"
  become: true
  gather_facts: false
  strategy: linear
  tasks:
    - name: Refuse an inventory without compute hosts
      ansible.builtin.fail:
        msg: There is nothing to provision. Put the hosts that have GPUs in the group gpu_compute.
      when: groups.gpu_compute | default([]) is falsy
      run_once: true

    - name: Plan
      ansible.builtin.import_role:
        name: gpufleet.compute.gpu_plan
      vars:
        gpu_plan_job: provision
        gpu_plan_makes_flavors: true

    # A play's `serial` is read before the play has any host.
    - name: Keep the size of a batch for the next play
      ansible.builtin.set_fact:
        gpu_plan_batches: "{{ gpu_plan_settings.gpu_serial }}"
      delegate_to: localhost
      delegate_facts: true
      run_once: true

- name: Set up the compute hosts
  hosts: gpu_compute
  become: true
  gather_facts: false
  strategy: linear
  serial: "{{ hostvars.localhost.gpu_plan_batches | default('100%') }}"
  any_errors_fatal: true
  tasks:
    - name: Set up the cards
      ansible.builtin.import_role:
        name: gpufleet.compute.gpu_host
        tasks_from: apply

    - name: Offer them in nova-compute
      ansible.builtin.import_role:
        name: gpufleet.compute.gpu_nova
        tasks_from: compute

    - name: See them arrive in Placement
      ansible.builtin.import_role:
        name: gpufleet.compute.gpu_placement
        tasks_from: apply

- name: Set up the controllers
  hosts: gpu_controllers
  become: true
  gather_facts: false
  strategy: linear
  serial: 1
  any_errors_fatal: true
  tasks:
    - name: Set aliases and filters
      ansible.builtin.import_role:
        name: gpufleet.compute.gpu_nova
        tasks_from: controller

- name: Finish
  hosts: gpu_compute:gpu_controllers
  gather_facts: false
  strategy: linear
  tasks:
    - name: Make the flavors
      ansible.builtin.import_role:
        name: gpufleet.compute.gpu_flavors
        tasks_from: apply

    - name: Report the hosts that wait
      ansible.builtin.import_role:
        name: gpufleet.compute.gpu_plan
        tasks_from: pending

- name: Audit the result
  hosts: gpu_compute:gpu_controllers
  become: true
  gather_facts: false
  strategy: linear
  tasks:
    - name: Audit
      ansible.builtin.import_role:
        name: gpufleet.compute.gpu_audit
        tasks_from: provisioned

    - name: List the cards that guests hold
      ansible.builtin.import_role:
        name: gpufleet.compute.gpu_plan
        tasks_from: held
