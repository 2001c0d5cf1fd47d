---
- name: Sum up
  ansible.builtin.import_tasks: report.yml

- name: Fail where guests hold a card or a step failed
  ansible.builtin.fail:
    msg: "{{ __gpu_plan_report.failures[inventory_hostname] }}"
  when: inventory_hostname in __gpu_plan_report.failures
