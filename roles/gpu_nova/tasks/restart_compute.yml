---
- name: Configure nova-compute
  gpufleet.compute.nova_gpu_config:
    services: [compute]
    config_files: "{{ gpu_nova_config_files | default(omit, true) }}"
    nova_version: "{{ gpu_nova_version | default(omit, true) }}"
    timeout: "{{ gpu_timeout | default(omit, true) }}"
    device_specs: "{{ gpu_nova_change.device_specs }}"
    remove_device_specs: "{{ gpu_nova_change.remove_device_specs }}"
    aliases: "{{ gpu_nova_change.aliases }}"
    remove_aliases: "{{ gpu_nova_change.remove_aliases }}"
    mdev_types: "{{ gpu_nova_change.mdev_types }}"
    remove_mdev_types: "{{ gpu_nova_change.remove_mdev_types }}"
    report_in_placement: "{{ gpu_nova_change.report_in_placement or omit }}"
    pci_in_placement: "{{ gpu_nova_change.pci_in_placement or omit }}"
    restart_stale: "{{ gpu_nova_change.restart_stale | default(omit) }}"
    force: "{{ gpu_nova_change.force | default(omit) }}"
  register: gpu_nova_compute

# The host can tell that the process lives. Only its heartbeat proves that it serves.
- name: Confirm the restart
  when:
    - gpu_nova_compute.restarted is truthy
    - gpu_plan_orders.identity is truthy
    - not ansible_check_mode
  block:
    - name: Wait for the heartbeat of nova-compute
      gpufleet.compute.nova_service_wait:
        cloud: "{{ lookup('gpufleet.compute._cloud') }}"
        hosts: ["{{ gpu_plan_orders.identity }}"]
        fresh: true
        timeout: "{{ gpu_timeout | default(omit, true) }}"
      delegate_to: localhost
      vars:
        ansible_become: false
        ansible_python_interpreter: "{{ ansible_playbook_python }}"
  rescue:
    - name: Restore the previous settings
      gpufleet.compute.nova_gpu_config:
        services: [compute]
        config_files: "{{ gpu_nova_config_files | default(omit, true) }}"
        nova_version: "{{ gpu_nova_version | default(omit, true) }}"
        timeout: "{{ gpu_timeout | default(omit, true) }}"
        rollback: true
      register: gpu_nova_rollback

    - name: Report why nova-compute did not come back
      ansible.builtin.fail:
        msg: >-
          nova-compute did not come back, so its previous settings were restored.
          {{ gpu_nova_rollback.nova_error or ansible_failed_result.msg }}
