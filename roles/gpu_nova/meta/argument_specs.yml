---
argument_specs:
  main:
    short_description: Put the GPU pools into Nova's settings
    description: >-
      Configures nova-compute, and then the controllers one at a time. Only services whose settings changed are
      restarted, and one that does not come back gets its previous settings again. With C(gpu_isolate_hosts), each
      host is isolated beforehand. Run C(gpu_host) first. It also takes the variables of C(gpufleet.compute.gpu_plan).
    author: The gpufleet.compute contributors
    options:  # `make docs` writes what stands under each name
      gpu_timeout:
        description: >-
          The seconds for each wait: for servers to finish building, for a service to restart, or for Placement to show
          a change. Default: from 120 to 600, depending on the step.
        type: raw
    examples: |
      - name: Have Nova offer the vGPUs
        hosts: gpu_compute:gpu_controllers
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
          - gpufleet.compute.gpu_nova
