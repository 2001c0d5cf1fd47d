---
argument_specs:
  main:
    short_description: Disable hosts, and move their guests away
    description: >-
      Disables the compute service of the play's hosts, and moves their guests. Each move is checked on its new host
      before it is confirmed. A host fails if a guest still runs there. The role refuses to take every compute host at
      once, unless C(--limit) is given. It also takes the variables of C(gpufleet.compute.gpu_plan) that say how hosts
      and the cloud are read.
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
      gpu_drain_moves:
        description: >-
          What a drain may do to a running guest, tried in the order given: C(live) migration, C(cold) migration or
          C(stop). C(provision) drains a host for its reboot only if this variable is set. Default: C([live]).
        type: raw
        version_added: 0.3.0
      gpu_drain_timeout:
        description: >-
          The seconds for one move of a guest. A live migration that takes longer is aborted. Default: 3600.
        type: raw
        version_added: 0.3.0
    examples: |
      - name: Drain each host in turn, and return it
        hosts: gpu_compute
        become: true
        gather_facts: false
        serial: 1
        vars:
          gpu_cloud: production
          gpu_drain_moves: [live, cold, stop]
        roles:
          - gpufleet.compute.gpu_drain
          - gpufleet.compute.gpu_resume
