---
- name: Check the variables
  ansible.builtin.import_tasks: variables.yml

# AWX tells a job nothing of its slice, but gives the workflow of the slices the template's name.
- name: Refuse a slice of the inventory
  ansible.builtin.fail:
    msg: >-
      This job is a slice, and would take its hosts for the whole cloud. Set the template's job slicing to 1,
      and use a limit or gpu_serial. If it is no slice, give the workflow another name than the template.
  when: awx_workflow_job_name is defined and awx_workflow_job_name == awx_job_template_name | default(none)
  run_once: true
  any_errors_fatal: true

- name: Read the controllers that are outside this run
  ansible.builtin.include_tasks: other_controller.yml
  loop: "{{ gpu_plan_controllers | difference(ansible_play_hosts_all) | sort }}"
  loop_control:
    loop_var: gpu_plan_controller
  when: inventory_hostname == ansible_play_batch[0]

- name: Survey and plan
  ansible.builtin.import_tasks: plan.yml

# A role that makes no flavors may not have been given gpu_flavors_recreate.
- name: Check the flavors
  ansible.builtin.import_role:
    name: gpufleet.compute.gpu_flavors
    tasks_from: check
  vars:
    gpu_flavors_made_later: "{{ not gpu_plan_makes_flavors | default(false) }}"
