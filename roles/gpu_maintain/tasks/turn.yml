---
# A host that fails takes no further step. The others of its batch return to service before the roll stops.
- name: Drain the hosts
  ansible.builtin.import_role:
    name: gpufleet.compute.gpu_drain
    tasks_from: drain

- name: Note that the hosts are empty
  gpufleet.compute._maintain:
    stage: empty
  register: __gpu_maintain_host

- name: Run gpu_maintain_tasks
  when: __gpu_maintain_host.needs_tasks and __gpu_plan_run.gpu_maintain_tasks is truthy
  block:
    - name: Include gpu_maintain_tasks
      ansible.builtin.include_tasks: "{{ __gpu_plan_run.gpu_maintain_tasks }}"
  rescue:
    - name: Note the failure
      gpufleet.compute._maintain:
        stage: empty
        failure: "{{ ansible_failed_result.msg | default('The task gave no reason.', true) }}"

- name: Install the driver
  gpufleet.compute._maintain:
    stage: driver

- name: Empty the hosts of guests that were started meanwhile
  ansible.builtin.import_role:
    name: gpufleet.compute.gpu_drain
    tasks_from: empty

- name: Reboot
  gpufleet.compute._maintain:
    stage: reboot
  register: __gpu_maintain_host

- name: Call the deployer where Nova lacks what its inputs hold
  ansible.builtin.include_role:
    name: gpufleet.compute.gpu_nova
    tasks_from: deployer
  when: __gpu_maintain_host.needs_deployer

- name: Audit the hosts, and return them to service
  gpufleet.compute._maintain:
    stage: resume

- name: Stop the roll if a host has failed
  gpufleet.compute._roll:
    stage: review
  run_once: true
  any_errors_fatal: true
