---
argument_specs:
  main:
    short_description: Say why a server failed, or why a flavor cannot boot
    description:
      - Follows a request through quota, Placement, the filters and the hosts, and names the first link that fails.
      - With neither a server nor a flavor, it explains every GPU server in C(ERROR).
      - It also takes C(gpu_libvirt_uri), C(gpu_nova_config_files) and C(gpu_nova_version), as the audit does.
    version_added: 0.3.0
    author: The gpufleet.compute contributors
    options:  # `make docs` writes what stands under each name
      gpu_cloud:
        description: >-
          The cloud, with an administrator's credentials: a name from C(clouds.yaml), or a mapping like an entry of that
          file. C(drain), C(resume), C(maintain), C(decommission), C(explain) and C(verify) need it. Without it, the
          other playbooks skip Placement, the flavors and the servers. Provisioning then withdraws nothing that
          Placement offers, and C(repair) removes no mdev.
        type: raw
      gpu_explain_server:
        description: >-
          The id or the name of the server to explain. With neither a server nor a flavor, every GPU server in C(ERROR)
          is explained.
        type: raw
        version_added: 0.3.0
      gpu_explain_flavor:
        description: >-
          The id or the name of the flavor to explain. Together with a server, it is the flavor that the server is to be
          resized to.
        type: raw
        version_added: 0.3.0
      gpu_explain_project:
        description: >-
          The id or the name of the project that is to boot the flavor. Without it, no quota is checked.
        type: raw
        version_added: 0.3.0
      gpu_explain_image:
        description: >-
          The id or the name of the image that the flavor is to boot.
        type: raw
        version_added: 0.3.0
      gpu_explain_zone:
        description: >-
          The availability zone that the flavor is to boot in. Without it, Nova's C(default_schedule_zone) counts, or
          else any zone.
        type: raw
        version_added: 0.3.0
      gpu_report_dir:
        description: >-
          The folder for reports and for the rendered Nova settings, on the machine that runs Ansible. A relative path
          starts from the folder in which you run Ansible.
        type: raw
        default: gpu-report
      gpu_explain_computes:
        description: >-
          All compute hosts with GPUs, also those outside this run. Default: the group C(gpu_compute).
        type: list
        elements: str
        version_added: 0.3.0
      gpu_explain_controllers:
        description: >-
          All hosts of Nova's API, scheduler and conductor. Default: the group C(gpu_controllers).
        type: list
        elements: str
        version_added: 0.3.0
    examples: |
      - name: Say whether a flavor can boot
        hosts: gpu_compute
        become: true
        gather_facts: false
        roles:
          - role: gpufleet.compute.gpu_explain
            gpu_cloud: production
            gpu_explain_flavor: g1.t4-4q
