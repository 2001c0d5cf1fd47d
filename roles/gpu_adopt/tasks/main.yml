---
- name: Check the variables
  ansible.builtin.import_role:
    name: gpufleet.compute.gpu_plan
    tasks_from: variables
  vars:
    gpu_plan_job: adopt

- name: Read the hosts and the cloud
  ansible.builtin.import_role:
    name: gpufleet.compute.gpu_audit
    tasks_from: collect
  vars:
    gpu_audit_computes: "{{ gpu_adopt_computes }}"
    gpu_audit_controllers: "{{ gpu_adopt_controllers }}"

- name: Keep the definitions of stackhpc.linux.vgpu
  ansible.builtin.set_fact:
    gpu_adopt_defined: "{{ vgpu_definitions | default(vgpu_mig_definitions) | default([]) }}"

- name: Adopt all hosts at once
  run_once: true
  any_errors_fatal: true
  block:
    - name: Write the pools
      gpufleet.compute._adopt:
        computes: "{{ gpu_adopt_computes }}"
        controllers: "{{ gpu_adopt_controllers }}"
        report_dir: "{{ gpu_plan_settings.gpu_report_dir }}"
      register: gpu_adopt_result

    - name: Show the pools, and what they leave out
      ansible.builtin.debug:
        msg: "{{ gpu_adopt_result.lines }}"

    - name: Fail if they cannot be provisioned
      ansible.builtin.fail:
        msg: "{{ gpu_adopt_result.failure }}"
      when: gpu_adopt_result.failure is truthy
