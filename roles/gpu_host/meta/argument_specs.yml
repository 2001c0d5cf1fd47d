---
argument_specs:
  main:
    short_description: Set up the cards of the GPU pools
    description: >-
      Binds drivers, sets VFs and modes, creates vGPUs, and saves the layout on the host. Before it takes anything
      away from a card, it fences that in Placement and withdraws it from Nova. It also takes the variables of
      C(gpufleet.compute.gpu_plan).
    author: The gpufleet.compute contributors
    options:
      gpu_timeout:
        description: >-
          Seconds to wait for a restarted service, or for Placement. By default 300 on a host and 120 in the cloud.
        type: int
