---
argument_specs:
  main:
    short_description: Survey the hosts and plan their GPU pools
    description: >-
      Probes each compute host, reads Nova's GPU settings and the cloud, and refuses what cannot work. It changes no
      host and nothing in the cloud. It prints each host's plan, and renders Nova's settings into the report folder.
    author: The gpufleet.compute contributors
    options:
      gpu_pools:
        description:
          - The kinds of GPU that guests can ask for. Every compute host needs some. C(docs/reference/pools.md) explains each key.
          - A pool has a C(name) and a C(profile), which is a vGPU type, V(passthrough) or V(sriov).
          - C(cards), C(where), C(max_cards) and C(per_card) choose its cards, and how much of each it takes.
          - It may also set C(traits), C(alias), C(resource_class), C(numa_policy), C(live_migratable), C(one_time_use),
            C(quota) and C(state).
          - Each of its C(flavors) has a C(name), C(vcpus), C(ram) and C(disk), and may set C(gpus), C(extra_specs) and
            C(projects).
        type: raw
      gpu_cloud:
        description: >-
          A name from C(clouds.yaml), or a mapping of the same form, with an administrator's credentials. Without
          it, Placement and the flavors are skipped.
        type: raw
      gpu_quarantine:
        description: >-
          Addresses of this host's cards to take out of scheduling. They stay out until
          C(gpufleet.compute.reinstate) returns them.
        type: raw
      gpu_report_dir:
        description: >-
          The folder on the controller for rendered settings and reports. By default C(gpu-report).
        type: raw
      gpu_libvirt_uri:
        description: >-
          Where to ask for the host's guests. By default C(qemu:///system).
        type: raw
      gpu_nova_version:
        description: >-
          Such as V(31.1.0), V(2025.1) or V(epoxy). By default it is detected on each host.
        type: raw
      gpu_nova_deployer:
        description: >-
          Who writes Nova's files. V(packages), V(files), V(kolla), V(kayobe), V(openstack_ansible) or V(edpm). By
          default V(packages) where that is detected, and otherwise V(files), which only renders the settings.
        type: raw
      gpu_nova_deployer_dir:
        description: >-
          The folder on the controller that holds the deployer's inputs.
        type: raw
      gpu_nova_deployer_host:
        description: >-
          The deployer's name for the host. By default its name in the inventory.
        type: raw
      gpu_nova_deployer_args:
        description: >-
          Text to add to the deployer's command that the run prints, such as V(-i /etc/kolla/multinode).
        type: raw
      gpu_nova_node_set:
        description: >-
          For V(edpm), the C(OpenStackDataPlaneNodeSet) of a compute host.
        type: raw
      gpu_nova_config_files:
        description: >-
          The files that Nova reads, in order, as a list or as a mapping from service to list. By default they are
          found from how each service starts.
        type: raw
      gpu_nova_pci_in_placement:
        description: >-
          Whether PCI devices are scheduled through Placement. V(auto), the default, turns that on only where it
          affects nothing but the pools. V(true) turns it on anyway, and V(false) never does.
        type: raw
      gpu_isolate_hosts:
        description: >-
          V(true) keeps servers without a GPU off the GPU hosts, and V(false) opens those again. While it is unset,
          each host stays as it is. C(docs/guides/sharing.md) has the details.
        type: raw
      gpu_plan_computes:
        description: >-
          All compute hosts, also those outside this run. By default the group C(gpu_compute), or else the play's
          hosts.
        type: list
        elements: str
      gpu_plan_controllers:
        description: >-
          All hosts of Nova's API, scheduler and conductor. By default the group C(gpu_controllers).
        type: list
        elements: str
    examples: |
      - name: Show what a pool would get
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
          - gpufleet.compute.gpu_plan
