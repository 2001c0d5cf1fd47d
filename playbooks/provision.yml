---
- name: Plan the GPU pools
  # Without computes the first task says so, where Ansible would skip the plays and succeed.
  hosts: "{{ 'gpu_compute:gpu_controllers' if groups.gpu_compute | default([]) else 'localhost' }}"
  become: true
  gather_facts: false
  strategy: linear
  tasks:
    - name: Plan
      ansible.builtin.import_role:
        name: gpufleet.compute.gpu_plan
        rolespec_validate: false  # its first task checks more, on all hosts at once
      vars:
        __gpu_plan_job: provision

- name: Drain and reboot hosts, where gpu_drain_moves allows it
  hosts: "{{ lookup('gpufleet.compute._batches', 'hosts') }}"
  become: true
  gather_facts: false
  strategy: linear
  serial: "{{ lookup('gpufleet.compute._batches', 'serial') }}"
  tasks:
    - name: Take the hosts through their turn
      ansible.builtin.import_role:
        name: gpufleet.compute.gpu_maintain
        tasks_from: turn

    - name: Update the plan
      gpufleet.compute._plan:
        update: true
      run_once: true
      any_errors_fatal: true

- name: Set up the compute hosts
  hosts: gpu_compute
  become: true
  gather_facts: false
  strategy: linear
  serial: "{{ lookup('gpufleet.compute._setting', 'gpu_serial') }}"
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
  any_errors_fatal: true
  tasks:
    - name: Set aliases and filters
      ansible.builtin.import_role:
        name: gpufleet.compute.gpu_nova
        tasks_from: controller

- name: Make the flavors, and audit the result
  hosts: gpu_compute:gpu_controllers
  become: true
  gather_facts: false
  strategy: linear
  tasks:
    - name: Make the flavors
      ansible.builtin.import_role:
        name: gpufleet.compute.gpu_flavors
        tasks_from: apply

    - name: Read the hosts again
      ansible.builtin.import_role:
        name: gpufleet.compute.gpu_plan
        tasks_from: survey_again

    - name: Audit and sum up
      ansible.builtin.import_role:
        name: gpufleet.compute.gpu_plan
        tasks_from: finish
