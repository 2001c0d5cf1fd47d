---
- name: Match the findings with repairs | {{ gpu_repair_show }}
  gpufleet.compute._repair:
    computes: "{{ gpu_repair_computes }}"
    controllers: "{{ gpu_repair_controllers }}"
    findings: "{{ gpu_repair_findings }}"
    ignore: "{{ gpu_audit_ignore | default([]) }}"
    fail_on: "{{ gpu_audit_fail_on | default('error') }}"
    show: "{{ gpu_repair_show }}"
  run_once: true
  any_errors_fatal: true
  register: gpu_repair_plan
