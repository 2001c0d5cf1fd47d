---
- name: Reboot
  ansible.builtin.reboot:
    msg: Rebooting to set up the GPUs
    reboot_timeout: "{{ gpu_host_reboot_timeout | default(1800) }}"
    # sshd answers before the cards are restored and Nova has started.
    test_command: systemctl is-system-running | grep -Ex 'running|degraded'
  throttle: "{{ 1 if ansible_play_batch | intersect(gpu_host_controllers) | length > 1 else 0 }}"

- name: Wait for the cloud, which this host serves
  gpufleet.compute.gpu_cloud_info:
    cloud: "{{ gpu_cloud }}"
    gather: [providers, hypervisors]
  delegate_to: localhost
  vars:
    ansible_become: false
    ansible_python_interpreter: "{{ ansible_playbook_python }}"
  retries: 60
  when: inventory_hostname in gpu_host_controllers and gpu_cloud | default(none) is truthy

- name: Look again
  ansible.builtin.include_role:
    name: gpufleet.compute.gpu_plan
    tasks_from: plan
  when: not ansible_check_mode
