---
argument_specs:
  main:
    short_description: Prove that guests have the GPUs that their flavors ask for
    description:
      - Runs on the compute hosts and the controllers. It changes nothing unless canaries are asked for.
      - It also takes C(gpu_libvirt_uri), C(gpu_nova_config_files) and C(gpu_nova_version), as the audit does.
    author: The gpufleet.compute contributors
    options:
      gpu_cloud:
        description: A name in C(clouds.yaml), or a mapping. The role fails without it.
        type: raw
      gpu_report_dir:
        description: Where C(verify.json) goes. By default C(gpu-report).
        type: raw
      gpu_verify_computes:
        description: All compute hosts. By default the group C(gpu_compute), or else the play's other hosts.
        type: list
        elements: str
      gpu_verify_controllers:
        description: The hosts of Nova's API, scheduler and conductor. By default the group C(gpu_controllers).
        type: list
        elements: str
      gpu_verify_guests:
        description: The hosts on which the entry point C(guest) ran before. By default the group C(gpu_guests).
        type: list
        elements: str
      gpu_verify_agent_servers:
        description: Ids or names of the servers to enter through the QEMU guest agent.
        type: raw
        default: []
      gpu_verify_guest_timeout: &guest_timeout
        description: Seconds that a guest has to list its GPUs.
        type: raw
        default: 30
      gpu_verify_canaries:
        description: Whether to boot a server of each GPU flavor on each host that can serve it.
        type: raw
        default: false
      gpu_verify_canary_image:
        description: The id of a Linux image that runs user data. Canaries need it.
        type: raw
      gpu_verify_canary_flavors:
        description: The names of the flavors to boot. By default, all GPU flavors.
        type: raw
        default: []
      gpu_verify_canary_timeout:
        description: Seconds for a canary to be scheduled, to report, and to be deleted, each.
        type: raw
        default: 600
    examples: |
      # This play is optional. It gathers no facts, since a guest could answer with any variable.
      - name: Ask the guests that may be entered
        hosts: our_guests
        gather_facts: false
        tasks:
          - name: Ask over SSH
            ansible.builtin.import_role:
              name: gpufleet.compute.gpu_verify
              tasks_from: guest

      - name: Verify all guests
        hosts: hypervisors:api
        become: true
        gather_facts: false
        roles:
          - role: gpufleet.compute.gpu_verify
            gpu_cloud: production
            gpu_verify_computes: "{{ groups.hypervisors }}"
            gpu_verify_controllers: "{{ groups.api }}"
            gpu_verify_guests: "{{ groups.our_guests }}"
  guest:
    short_description: Ask a guest which GPUs it sees
    description:
      - Runs on guests, before C(main), which judges the answers. It needs no root, and never fails.
    author: The gpufleet.compute contributors
    options:
      gpu_verify_server:
        description: The server's id or name. By default C(openstack.id), or else the inventory name.
        type: raw
      gpu_verify_guest_timeout: *guest_timeout
