---
argument_specs:
  main:
    short_description: Take the pools and every trace of the collection off hosts
    description: >-
      Withdraws and clears the cards of the play's compute hosts, and removes the collection's settings and files.
      Flavors, aliases, classes and traits go only if nothing else needs them. The role refuses to take every compute
      host at once, unless C(--limit) is given, and refuses while a server needs a card. It also takes the variables
      of C(gpufleet.compute.gpu_plan) that say how hosts and the cloud are read.
    author: The gpufleet.compute contributors
    options:
      gpu_cloud:
        description: >-
          A name from C(clouds.yaml), or a mapping of the same form, with an administrator's credentials. It must be
          set.
        type: raw
      gpu_decommission_service:
        description: >-
          Whether nova-compute is also stopped, and its service deleted from Nova. That cannot be undone.
        type: raw
        default: false
    examples: |
      - name: Take the pools off the last GPU host
        hosts: gpu_compute[-1]:gpu_controllers
        become: true
        gather_facts: false
        vars:
          gpu_cloud: production
        roles:
          - gpufleet.compute.gpu_decommission
