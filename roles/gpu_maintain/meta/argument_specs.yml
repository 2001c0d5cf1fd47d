---
argument_specs:
  main:
    short_description: Drain hosts, work on them, reboot them and return them to service
    description: >-
      Takes all hosts of the play's batch at once, so give the play a C(serial). The variables of
      C(gpufleet.compute.gpu_drain) and C(gpufleet.compute.gpu_resume) apply, and those of
      C(gpufleet.compute.gpu_host) about the driver. It also takes the variables of C(gpufleet.compute.gpu_plan) that
      say how hosts and the cloud are read.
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
      gpu_maintain_tasks:
        description: >-
          A file of your own tasks, such as a kernel or firmware upgrade. They run as root on an emptied host before the
          driver is installed and the host reboots. If the run is killed meanwhile, the next run repeats them. A
          relative path starts from the folder in which you run Ansible.
        type: raw
        version_added: 0.3.0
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
