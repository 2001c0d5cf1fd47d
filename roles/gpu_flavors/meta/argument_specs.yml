---
argument_specs:
  main:
    short_description: Make the flavors of the GPU pools
    description: >-
      Creates each pool's flavors with the extra specs that its mechanism needs, and keeps their other extra specs.
      The flavors of a pool with C(state: absent) are deleted. It also sets the pools' quotas, tells isolated hosts
      of new flavors, and opens the hosts that are no longer to be isolated. It takes the variables of
      C(gpufleet.compute.gpu_plan).
    author: The gpufleet.compute contributors
    options:  # `make docs` writes what stands under each name
      gpu_flavors_recreate:
        description: >-
          Nova cannot change the size or the visibility of a flavor. With C(true), a flavor that differs in those is
          deleted and made again under the same id. With C(false), the run is refused.
        type: raw
        default: false
    examples: |
      - name: Make the flavor of the vGPUs
        hosts: gpu_compute
        become: true
        gather_facts: false
        vars:
          gpu_cloud: production
          gpu_pools:
            - name: t4-4q
              profile: T4-4Q
              cards: "0000:41:00.0"
              flavors:
                - {name: g1.t4-4q, vcpus: 4, ram: 8192, disk: 40}
        roles:
          - gpufleet.compute.gpu_flavors
