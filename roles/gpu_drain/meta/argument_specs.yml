---
argument_specs:
  main:
    short_description: Disable hosts, and move their guests away
    description: >-
      Disables the compute service of the play's hosts, and moves their guests. Each move is checked on its new host
      before it is confirmed. A host fails if a guest still runs there. The role refuses to take every compute host at
      once, unless C(--limit) is given. It also takes the variables of C(gpufleet.compute.gpu_plan) that say how hosts
      and the cloud are read.
    author: The gpufleet.compute contributors
    options:
      gpu_cloud:
        description: >-
          A name from C(clouds.yaml), or a mapping of the same form, with an administrator's credentials. It must be
          set.
        type: raw
      gpu_drain_moves:
        description: >-
          What may be done to a running guest, tried in order. V(live), V(cold) and V(stop). By default only V(live).
        type: raw
      gpu_drain_timeout:
        description: >-
          Seconds for one move. A live migration that takes longer is aborted. By default 3600.
        type: raw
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
