---
- name: Configure the API, the scheduler, the conductor and Placement
  gpufleet.compute.nova_gpu_config:
    services: "{{ gpu_plan_orders.controller.services }}"
    config_files: "{{ gpu_nova_config_files | default(omit, true) }}"
    nova_version: "{{ gpu_nova_version | default(omit, true) }}"
    timeout: "{{ gpu_timeout | default(omit, true) }}"
    aliases: "{{ gpu_plan_orders.controller.aliases }}"
    remove_aliases: "{{ gpu_plan_orders.controller.remove_aliases }}"
    pci_in_placement: "{{ gpu_plan_orders.controller.pci_in_placement or omit }}"
    filters: "{{ gpu_plan_orders.controller.filters }}"
    placement_limits: "{{ gpu_plan_orders.controller.placement_limits }}"
    force: "{{ gpu_plan_orders.controller.force | default(omit) }}"
