---
argument_specs:
  main:
    short_description: Put the GPU pools into Nova's settings
    description: >-
      Configures nova-compute, and then the controllers one at a time. Only services whose settings changed are
      restarted, and one that does not come back gets its previous settings again. Run C(gpu_host) first. It also
      takes the variables of C(gpufleet.compute.gpu_plan).
    author: The gpufleet.compute contributors
    options:
      gpu_timeout:
        description: >-
          Seconds to wait for a restarted service, or for Placement. By default 300 on a host and 120 in the cloud.
        type: int
