---
argument_specs:
  main:
    short_description: Return drained hosts to service
    description: >-
      Audits each drained host, starts the guests that were stopped for the drain, and enables the compute service. A
      host with an error that it did not have before the drain stays disabled. The canaries of
      C(gpufleet.compute.gpu_verify) and C(gpu_audit_ignore) apply too. It also takes the variables of
      C(gpufleet.compute.gpu_plan) that say how hosts and the cloud are read.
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
    examples: |
      - name: Return every drained host to service
        hosts: gpu_compute
        become: true
        gather_facts: false
        vars:
          gpu_cloud: production
        roles:
          - gpufleet.compute.gpu_resume
