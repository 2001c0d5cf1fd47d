---
- name: Keep the failure for the end of the run
  ansible.builtin.set_fact:
    gpu_repair_failures: "{{ gpu_repair_failures + [ansible_failed_result.msg | default('A task failed.')] }}"
