---
# A failure holds up only its own kind of repair. The host stays in the run for the others, and for the audit.
- name: Retire stale providers
  when: gpu_repair_orders.pause is truthy
  block:
    - name: Delete them
      ansible.builtin.include_role:
        name: gpufleet.compute.gpu_nova
        tasks_from: retire
      vars:
        gpu_nova_retired: "{{ gpu_repair_orders.retire }}"
        gpu_nova_identity: "{{ gpu_repair_orders.pause }}"
        gpu_nova_was_paused: "{{ gpu_repair_orders.retire is falsy }}"
  rescue: &note
    - name: Note the failure
      ansible.builtin.import_tasks: note_failure.yml

# Placement grants a fence only while no server has the provider, and the module looks for users again as it removes.
- name: Reclaim stranded mdevs
  when: gpu_repair_orders.remove is truthy
  block:
    - name: Fence their providers
      gpufleet.compute.placement_provider:
        cloud: "{{ lookup('gpufleet.compute._cloud') }}"
        providers: "{{ gpu_repair_orders.fence }}"
        temporary: true
      delegate_to: localhost
      vars: &on_the_controller
        ansible_become: false
        ansible_python_interpreter: "{{ ansible_playbook_python }}"
      when: gpu_repair_orders.fence is truthy

    - name: Remove the mdevs
      gpufleet.compute.mdev:
        mdevs: "{{ gpu_repair_orders.remove }}"
        libvirt_uri: "{{ gpu_libvirt_uri | default(omit, true) }}"
      # A host that is lost would skip the tasks below, and keep its fences.
      ignore_unreachable: true
  rescue: *note

- name: End the fences
  when: gpu_repair_orders.unfence is truthy
  block:
    - name: Lift those of this run, and of any that was killed
      gpufleet.compute.placement_provider:
        cloud: "{{ lookup('gpufleet.compute._cloud') }}"
        providers: "{{ gpu_repair_orders.unfence }}"
        temporary: true
      delegate_to: localhost
      vars: *on_the_controller
  rescue: *note

- name: Recreate missing mdevs
  when: gpu_repair_orders.create is truthy
  block:
    - name: Create them under their UUIDs
      gpufleet.compute.mdev:
        mdevs: "{{ gpu_repair_orders.create }}"
        libvirt_uri: "{{ gpu_libvirt_uri | default(omit, true) }}"
      ignore_unreachable: true
  rescue: *note

- name: Release orphaned allocations
  when: gpu_repair_orders.release is truthy
  block:
    - name: Look again, and release them
      gpufleet.compute._release_orphans:
        cloud: "{{ lookup('gpufleet.compute._cloud') }}"
        orphans: "{{ gpu_repair_orders.release }}"
      delegate_to: localhost
      vars: *on_the_controller
      # A consumer can hold something on two hosts, whose writes would void each other.
      throttle: 1
  rescue: *note
