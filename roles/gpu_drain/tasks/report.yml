---
- name: Summary
  gpufleet.compute._roll:
    stage: report
  run_once: true
  any_errors_fatal: true
  register: __gpu_drain_report

- name: Fail where a host is not as it was meant to be
  ansible.builtin.fail:
    msg: "{{ __gpu_drain_report.failures[inventory_hostname] }}"
  when: inventory_hostname in __gpu_drain_report.failures
