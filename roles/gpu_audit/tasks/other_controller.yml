---
# It is not judged, but its aliases say what the flavors on the other hosts mean.
- name: Read Nova's GPU settings on {{ gpu_audit_controller }}
  gpufleet.compute.nova_gpu_config_info:
    services: [api, scheduler, conductor, placement]
    config_files: "{{ hostvars[gpu_audit_controller].gpu_nova_config_files | default(omit, true) }}"
    nova_version: "{{ hostvars[gpu_audit_controller].gpu_nova_version | default(omit, true) }}"
  delegate_to: "{{ gpu_audit_controller }}"
  ignore_unreachable: true
  failed_when: false
  register: gpu_audit_other

- name: Keep the survey of {{ gpu_audit_controller }}
  ansible.builtin.set_fact:
    gpu_audit_survey:
      nova: "{{ gpu_audit_other }}"
  delegate_to: "{{ gpu_audit_controller }}"
  delegate_facts: true
