---
argument_specs:
  main:
    short_description: Write the pools that describe a running cloud, changing nothing
    description:
      - Writes C(gpu_pools) for each host, and says what they leave out and what provisioning would still change.
      - It also takes C(gpu_libvirt_uri), C(gpu_nova_config_files) and C(gpu_nova_version), as the audit does.
      - Run it on all hosts in one batch, without C(serial).
    author: The gpufleet.compute contributors
    options:  # `make docs` writes what stands under each name
      gpu_cloud:
        description: >-
          The cloud, with an administrator's credentials: a name from C(clouds.yaml), or a mapping like an entry of that
          file. C(drain), C(resume), C(maintain), C(decommission), C(explain) and C(verify) need it. Without it, the
          other playbooks skip Placement, the flavors and the servers. Provisioning then withdraws nothing that
          Placement offers, and C(repair) removes no mdev.
        type: raw
      gpu_report_dir:
        description: >-
          The folder for reports and for the rendered Nova settings, on the machine that runs Ansible. A relative path
          starts from the folder in which you run Ansible.
        type: raw
        default: gpu-report
      vgpu_definitions:
        description: >-
          The variable of the role C(stackhpc.linux.vgpu), if you use that role. It is read for the cards that Nova does
          not offer as it defines them. Its other name, C(vgpu_mig_definitions), is read too.
        type: raw
      gpu_adopt_computes:
        description: >-
          All compute hosts with GPUs, also those outside this run. Default: the group C(gpu_compute), or else the
          play's hosts that are not controllers.
        type: list
        elements: str
      gpu_adopt_controllers:
        description: >-
          All hosts of Nova's API, scheduler and conductor. Default: the group C(gpu_controllers).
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
