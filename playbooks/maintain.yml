---
- name: Plan the roll
  # Without computes the role says so, where Ansible would skip the play and succeed.
  hosts: "{{ 'gpu_compute' if groups.gpu_compute | default([]) else 'localhost' }}"
  become: true
  gather_facts: false
  strategy: linear
  tasks:
    - name: Plan
      ansible.builtin.import_role:
        name: gpufleet.compute.gpu_maintain
        tasks_from: plan
      vars:
        __gpu_maintain_job: maintain
        gpu_plan_computes: "{{ groups.gpu_compute | default([]) }}"

- name: Maintain a batch of hosts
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

- name: End the roll
  hosts: gpu_compute
  become: true
  gather_facts: false
  strategy: linear
  tasks:
    - name: Clear the records, and sum up
      ansible.builtin.import_role:
        name: gpufleet.compute.gpu_maintain
        tasks_from: finish
