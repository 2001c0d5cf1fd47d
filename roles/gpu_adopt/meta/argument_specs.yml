---
argument_specs:
  main:
    short_description: Write the pools that describe a running cloud, changing nothing
    description:
      - Writes C(gpu_pools) for each host, and says what they leave out and what provisioning would still change.
      - It also takes C(gpu_libvirt_uri), C(gpu_nova_config_files) and C(gpu_nova_version), as the audit does.
      - Run it on all hosts in one batch, without C(serial).
    author: The gpufleet.compute contributors
    options:
      gpu_cloud:
        description: A name in C(clouds.yaml), or a mapping. Without it, flavors and Placement are not read.
        type: raw
      gpu_report_dir:
        description: Where the folders C(inventory) and C(pools) go. By default C(gpu-report).
        type: raw
      vgpu_definitions:
        description: The variable of C(stackhpc.linux.vgpu), for cards that Nova does not offer as it defines them.
        type: raw
      gpu_adopt_computes:
        description: All compute hosts. By default the group C(gpu_compute), or else the play's other hosts.
        type: list
        elements: str
      gpu_adopt_controllers:
        description: The hosts of Nova's API, scheduler and conductor. By default the group C(gpu_controllers).
        type: list
        elements: str
    examples: |
      - name: Adopt the GPU hosts of an inventory with other groups
        hosts: hypervisors:api
        become: true
        gather_facts: false
        roles:
          - role: gpufleet.compute.gpu_adopt
            gpu_cloud: production
            gpu_adopt_computes: "{{ groups.hypervisors }}"
            gpu_adopt_controllers: "{{ groups.api }}"
