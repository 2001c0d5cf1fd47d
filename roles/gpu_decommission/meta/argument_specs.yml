---
argument_specs:
  main:
    short_description: Take the pools and every trace of the collection off hosts
    description: >-
      Withdraws and clears the cards of the play's compute hosts, and removes the collection's settings and files.
      Flavors, aliases, classes and traits go only if nothing else needs them. The role refuses to take every compute
      host at once, unless C(--limit) is given, and refuses while a server needs a card. It also takes the variables
      of C(gpufleet.compute.gpu_plan) that say how hosts and the cloud are read.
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
      gpu_decommission_service:
        description: >-
          Whether nova-compute is also stopped and disabled, and its service deleted from Nova. The host must have no
          servers at all. This cannot be undone, and Nova forgets the host's aggregates and its zone.
        type: raw
        default: false
        version_added: 0.3.0
    examples: |
      - name: Take the pools off the last GPU host
        hosts: gpu_compute[-1]:gpu_controllers
        become: true
        gather_facts: false
        vars:
          gpu_cloud: production
        roles:
          - gpufleet.compute.gpu_decommission
