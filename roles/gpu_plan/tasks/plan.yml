---
- name: Probe the GPUs
  gpufleet.compute.gpu_facts:
    libvirt_uri: "{{ gpu_libvirt_uri | default(omit, true) }}"
  when: inventory_hostname in gpu_plan_computes

- name: Read Nova's GPU settings
  gpufleet.compute.nova_gpu_config_info:
    services: >-
      {{ (['compute'] if inventory_hostname in gpu_plan_computes else [])
         + (['api', 'scheduler', 'conductor', 'placement'] if inventory_hostname in gpu_plan_controllers else []) }}
    config_files: "{{ gpu_nova_config_files | default(omit, true) }}"
    nova_version: "{{ gpu_nova_version | default(omit, true) }}"
  register: gpu_plan_nova

- name: Keep the survey
  ansible.builtin.set_fact:
    gpu_plan_survey:
      name: "{{ inventory_hostname }}"
      pools: "{{ gpu_pools | default([], true) if inventory_hostname in gpu_plan_computes else [] }}"
      facts: "{{ ansible_facts.gpu if inventory_hostname in gpu_plan_computes else omit }}"
      nova: "{{ gpu_plan_nova.nova }}"
      deployer: "{{ gpu_nova_deployer | default('', true) }}"
      deployer_dir: "{{ gpu_nova_deployer_dir | default('', true) }}"
      deployer_host: "{{ gpu_nova_deployer_host | default('', true) }}"
      deployer_args: "{{ gpu_nova_deployer_args | default('', true) }}"
      node_set: "{{ gpu_nova_node_set | default('', true) }}"
      quarantine: "{{ gpu_quarantine | default([]) }}"
      quarantine_only: "{{ gpu_plan_quarantine_only | default(false) }}"
      dead_cards: "{{ gpu_plan_dead_cards | default(omit) }}"
      reinstate: "{{ gpu_plan_reinstate | default([]) }}"
      host_options:
        reboot: "{{ gpu_host_reboot | default(false) }}"
        reboot_with_guests: "{{ gpu_host_reboot_with_guests | default(false) }}"
        allow_unsafe_interrupts: "{{ gpu_host_allow_unsafe_interrupts | default(false) }}"
        driver: "{{ gpu_host_driver | default('') }}"
        driver_checksum: "{{ gpu_host_driver_checksum | default('') }}"
        driver_version: "{{ gpu_host_driver_version | default('') }}"

- name: Plan for all hosts at once
  run_once: true
  any_errors_fatal: true
  block:
    - name: Read the cloud
      gpufleet.compute.gpu_cloud_info:
        cloud: "{{ lookup('gpufleet.compute._cloud') }}"
        gather: [providers, hypervisors, flavors, servers, migrations, standard_traits]
      delegate_to: localhost
      vars:
        ansible_become: false
        ansible_python_interpreter: "{{ ansible_playbook_python }}"
      when: gpu_plan_settings.has_cloud
      register: gpu_plan_cloud

    - name: Work out the plan
      gpufleet.compute._plan:
        computes: "{{ gpu_plan_computes }}"
        controllers: "{{ gpu_plan_controllers }}"
        pci_in_placement: "{{ gpu_plan_settings.gpu_nova_pci_in_placement }}"
        configures_nova: "{{ not gpu_plan_cards_only | default(false) }}"
        report_dir: "{{ gpu_plan_settings.gpu_report_dir }}"
      register: gpu_plan_fleet

    - name: Give each host its orders
      ansible.builtin.set_fact:
        gpu_plan_orders: "{{ item.value }}"
      delegate_to: "{{ item.key }}"
      delegate_facts: true
      loop: "{{ gpu_plan_fleet.orders | dict2items }}"
      loop_control:
        label: "{{ item.key }}"

- name: Show the plan
  ansible.builtin.debug:
    msg: "{{ gpu_plan_orders.table }}"
  when: gpu_plan_orders.table is truthy
