---
argument_specs:
  main:
    short_description: Drain hosts, work on them, reboot them and return them to service
    description: >-
      Takes all hosts of the play's batch at once, so give the play a C(serial). The variables of
      C(gpufleet.compute.gpu_drain) and C(gpufleet.compute.gpu_resume) apply, and those of
      C(gpufleet.compute.gpu_host) about the driver. It also takes the variables of C(gpufleet.compute.gpu_plan) that
      say how hosts and the cloud are read.
    author: The gpufleet.compute contributors
    options:
      gpu_cloud:
        description: >-
          A name from C(clouds.yaml), or a mapping of the same form, with an administrator's credentials. It must be
          set.
        type: raw
      gpu_maintain_tasks:
        description: >-
          A task file that runs on each emptied host, before the driver and the reboot. It runs again if the run is
          killed meanwhile.
        type: raw
    examples: |
      - name: Reboot each host in turn
        hosts: gpu_compute
        become: true
        gather_facts: false
        serial: 1
        vars:
          gpu_cloud: production
          gpu_drain_moves: [live, cold, stop]
        roles:
          - gpufleet.compute.gpu_maintain
