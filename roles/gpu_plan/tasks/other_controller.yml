---
# The plan decides whether it can do without a controller that does not answer.
- name: Read Nova's GPU settings on {{ gpu_plan_controller }}
  gpufleet.compute.nova_gpu_config_info:
    services: [api, scheduler, conductor, placement]
    config_files: "{{ hostvars[gpu_plan_controller].gpu_nova_config_files | default(omit, true) }}"
    nova_version: "{{ hostvars[gpu_plan_controller].gpu_nova_version | default(omit, true) }}"
  delegate_to: "{{ gpu_plan_controller }}"
  ignore_unreachable: true
  register: gpu_plan_other

- name: Keep the survey of {{ gpu_plan_controller }}
  ansible.builtin.set_fact:
    gpu_plan_survey:
      name: "{{ gpu_plan_controller }}"
      in_play: false
      nova: "{{ gpu_plan_other.nova }}"
      deployer: "{{ hostvars[gpu_plan_controller].gpu_nova_deployer | default(gpu_nova_deployer) | default('', true) }}"
      deployer_dir: >-
        {{ hostvars[gpu_plan_controller].gpu_nova_deployer_dir | default(gpu_nova_deployer_dir) | default('', true) }}
  delegate_to: "{{ gpu_plan_controller }}"
  delegate_facts: true
  when: gpu_plan_other is reachable
