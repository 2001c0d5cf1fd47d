---
argument_specs:
  main:
    short_description: Prove that guests have the GPUs that their flavors ask for
    description:
      - Runs on the compute hosts and the controllers. It changes nothing unless canaries are asked for.
      - It also takes C(gpu_libvirt_uri), C(gpu_nova_config_files) and C(gpu_nova_version), as the audit does.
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
      gpu_verify_computes:
        description: >-
          All compute hosts with GPUs, also those outside this run. Default: the group C(gpu_compute), or else the
          play's hosts that are not controllers.
        type: list
        elements: str
      gpu_verify_controllers:
        description: >-
          All hosts of Nova's API, scheduler and conductor. Default: the group C(gpu_controllers).
        type: list
        elements: str
      gpu_verify_guests:
        description: >-
          The guests that an earlier play has asked over SSH, with the role's entry point C(guest). Default: the group
          C(gpu_guests).
        type: list
        elements: str
      gpu_verify_agent_servers:
        description: >-
          The ids or names of the servers that may be entered through the QEMU guest agent.
        type: raw
        default: []
      gpu_verify_guest_timeout:
        description: >-
          The seconds that a guest has to list its GPUs.
        type: raw
        default: 30
      gpu_verify_canaries:
        description: >-
          Whether to boot canaries: short-lived servers, one of each GPU flavor on each host that can serve it.
        type: raw
        default: false
      gpu_verify_canary_image:
        description: >-
          The id of a Linux image that runs user data. Canaries need it.
        type: raw
      gpu_verify_canary_flavors:
        description: >-
          The names of the flavors to boot as canaries. An empty list means all GPU flavors.
        type: raw
        default: []
      gpu_verify_canary_timeout:
        description: >-
          The seconds that a canary has at each of three steps: to be scheduled, to report, and to be deleted.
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
    options:  # `make docs` writes what stands under each name
      gpu_verify_server:
        description: >-
          For a guest that is asked over SSH, the id or the name of its server in Nova. Default: the guest's
          C(openstack.id), or else its name in the inventory.
        type: raw
      gpu_verify_guest_timeout:
        description: >-
          The seconds that a guest has to list its GPUs.
        type: raw
        default: 30
