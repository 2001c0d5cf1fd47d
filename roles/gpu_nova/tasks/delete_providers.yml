---
- name: Leave no deleted provider in Nova's cache
  block:
    - name: Delete the providers
      ansible.builtin.include_role:
        name: gpufleet.compute.gpu_placement
        tasks_from: providers
      vars:
        gpu_placement_action: Retire
        gpu_placement_providers: "{{ gpu_nova_retired }}"
      when: gpu_nova_retired is truthy
  always:
    - name: Make nova-compute forget them
      gpufleet.compute._nova_reload:
        nova_version: "{{ gpu_nova_version | default(omit, true) }}"
        timeout: "{{ gpu_timeout | default(omit, true) }}"
      # A host that is lost would skip the end of its pause.
      ignore_unreachable: true
