---
- name: Report once for all hosts
  run_once: true
  any_errors_fatal: true
  block:
    - name: Judge the snapshot
      gpufleet.compute._audit:
        computes: "{{ gpu_audit_computes }}"
        controllers: "{{ gpu_audit_controllers }}"
        snapshots: "{{ gpu_plan_settings.gpu_audit_snapshots }}"
        fail_on: "{{ gpu_plan_settings.gpu_audit_fail_on }}"
        ignore: "{{ gpu_plan_settings.gpu_audit_ignore }}"
        only_managed: "{{ gpu_audit_only_managed | default(false) }}"
        report_dir: "{{ gpu_plan_settings.gpu_report_dir }}"
      register: gpu_audit_result

    - name: Show the audit
      ansible.builtin.debug:
        msg: "{{ gpu_audit_result.lines }}"

    - name: Fail on what it found
      ansible.builtin.fail:
        msg: "{{ gpu_audit_result.failure }}"
      when: gpu_audit_result.failure is truthy
