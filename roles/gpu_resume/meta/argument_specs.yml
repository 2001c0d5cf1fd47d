---
argument_specs:
  main:
    short_description: Return drained hosts to service
    description: >-
      Audits each drained host, starts the guests that were stopped for the drain, and enables the compute service. A
      host with an error that it did not have before the drain stays disabled. The canaries of
      C(gpufleet.compute.gpu_verify) and C(gpu_audit_ignore) apply too. It also takes the variables of
      C(gpufleet.compute.gpu_plan) that say how hosts and the cloud are read.
    author: The gpufleet.compute contributors
    options:
      gpu_cloud:
        description: >-
          A name from C(clouds.yaml), or a mapping of the same form, with an administrator's credentials. It must be
          set.
        type: raw
    examples: |
      - name: Return every drained host to service
        hosts: gpu_compute
        become: true
        gather_facts: false
        vars:
          gpu_cloud: production
        roles:
          - gpufleet.compute.gpu_resume
