---
- name: Match the findings with repairs | {{ gpu_repair_show }}
  gpufleet.compute._repair:
    computes: "{{ gpu_repair_computes }}"
    controllers: "{{ gpu_repair_controllers }}"
    findings: "{{ gpu_plan_settings.gpu_repair_findings }}"
    ignore: "{{ gpu_plan_settings.gpu_audit_ignore }}"
    show: "{{ gpu_repair_show }}"
  run_once: true
  any_errors_fatal: true
  register: gpu_repair_plan
