---
argument_specs:
  main:
    short_description: Say why a server failed, or why a flavor cannot boot
    description:
      - Follows a request through quota, Placement, the filters and the hosts, and names the first link that fails.
      - With neither a server nor a flavor, it explains every GPU server in C(ERROR).
      - It also takes C(gpu_libvirt_uri), C(gpu_nova_config_files) and C(gpu_nova_version), as the audit does.
    author: The gpufleet.compute contributors
    options:
      gpu_cloud:
        description: A name in C(clouds.yaml), or a mapping. It is required.
        type: raw
      gpu_explain_server:
        description: The id or the name of a server.
        type: raw
      gpu_explain_flavor:
        description: The id or the name of a flavor. With a server, the flavor that it is to be resized to.
        type: raw
      gpu_explain_project:
        description: The id or the name of the project that is to boot the flavor.
        type: raw
      gpu_explain_image:
        description: The id or the name of the image that the flavor is to boot.
        type: raw
      gpu_explain_zone:
        description: The availability zone that the flavor is to boot in.
        type: raw
      gpu_report_dir:
        description: Where C(explain.json) goes. By default C(gpu-report).
        type: raw
      gpu_explain_computes:
        description: All compute hosts with GPUs. By default the group C(gpu_compute).
        type: list
        elements: str
      gpu_explain_controllers:
        description: The hosts of Nova's API, scheduler and conductor. By default the group C(gpu_controllers).
        type: list
        elements: str
    examples: |
      - name: Say whether a flavor can boot
        hosts: gpu_compute
        become: true
        gather_facts: false
        roles:
          - role: gpufleet.compute.gpu_explain
            gpu_cloud: production
            gpu_explain_flavor: g1.t4-4q
