---
argument_specs:
  main:
    short_description: See the GPU pools arrive in Placement
    description: >-
      Waits until Nova reports exactly the planned providers, and gives them the pools' traits. Run C(gpu_nova)
      first. It also takes the variables of C(gpufleet.compute.gpu_plan).
    author: The gpufleet.compute contributors
    options:
      gpu_timeout:
        description: >-
          Seconds to wait for a restarted service, or for Placement. By default 300 on a host and 120 in the cloud.
        type: int
