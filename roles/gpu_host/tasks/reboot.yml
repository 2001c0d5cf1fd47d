---
- name: Reboot
  ansible.builtin.reboot:
    msg: Rebooting to set up the GPUs
    reboot_timeout: "{{ gpu_host_reboot_timeout | default(1800, true) }}"
    # sshd answers before the cards are restored and Nova has started.
    test_command: systemctl is-system-running | grep -Ex 'running|degraded'
  any_errors_fatal: true

- name: Wait for the cloud, which this host serves
  gpufleet.compute.gpu_cloud_info:
    cloud: "{{ lookup('gpufleet.compute._cloud') }}"
    gather: [providers, hypervisors]
  delegate_to: localhost
  vars:
    ansible_become: false
    ansible_python_interpreter: "{{ ansible_playbook_python }}"
  retries: 60
  any_errors_fatal: true
  when: inventory_hostname in gpu_host_controllers and gpu_plan_settings.has_cloud
