---
argument_specs:
  main:
    short_description: Survey the hosts and plan their GPU pools
    description: >-
      Probes each compute host, reads Nova's GPU settings and the cloud, and refuses what cannot work. It changes no
      host and nothing in the cloud. It prints each host's plan, and renders Nova's settings into the report folder.
    author: The gpufleet.compute contributors
    options:  # `make docs` writes what stands under each name
      gpu_pools:
        description: >-
          The kinds of GPU that guests can ask for. Each pool has a C(name) and a C(profile), which is a vGPU type,
          C(passthrough) or C(sriov). Its other keys choose its cards and declare its C(flavors), and
          C(docs/reference/pools.md) explains them all. Provisioning needs pools on every compute host. The audit needs
          none, but compares the hosts with them where they are set.
        type: raw
      gpu_cloud:
        description: >-
          The cloud, with an administrator's credentials: a name from C(clouds.yaml), or a mapping like an entry of that
          file. C(drain), C(resume), C(maintain), C(decommission), C(explain) and C(verify) need it. Without it, the
          other playbooks skip Placement, the flavors and the servers. Provisioning then withdraws nothing that
          Placement offers, and C(repair) removes no mdev.
        type: raw
      gpu_quarantine:
        description: >-
          The cards of this host to take out of scheduling. They stay out until the playbook C(reinstate) returns them,
          and the audit gives a warning for each.
        type: raw
      gpu_report_dir:
        description: >-
          The folder for reports and for the rendered Nova settings, on the machine that runs Ansible. A relative path
          starts from the folder in which you run Ansible.
        type: raw
        default: gpu-report
      gpu_libvirt_uri:
        description: >-
          The address at which libvirt is asked for the host's guests. Default: C(qemu:///system).
        type: raw
      gpu_nova_version:
        description: >-
          The release of Nova on the host, such as C(31.1.0), C(2025.1) or C(epoxy). Default: detected on each host.
        type: raw
      gpu_nova_deployer:
        description: >-
          The tool that writes Nova's files on the host. With C(packages) the run edits the files itself, and with
          C(files) it only renders the settings into the report folder. C(docs/deployers/README.md) lists the other
          values. Default: C(packages) where that is detected, and otherwise C(files).
        type: raw
      gpu_nova_deployer_dir:
        description: >-
          The folder that holds the deployer's inputs, on the machine that runs Ansible. The inputs are written only if
          C(gpu_nova_deployer) is set too. A control plane that runs in pods is read from its export there.
        type: raw
      gpu_nova_deployer_host:
        description: >-
          The name by which the deployer knows the host. It goes into the deployer's C(--limit), so it must not be the
          name of a group. Default: the host's name in the inventory.
        type: raw
      gpu_nova_deployer_args:
        description: >-
          Arguments to add to the deployer's command, such as C(-i /etc/kolla/multinode).
        type: raw
      gpu_nova_deployer_apply:
        description: >-
          Whether the run calls the deployer for this host, waits for it, and goes on to the end. Otherwise the host is
          pending until you have run the deployer. C(docs/deployers/README.md) says which deployers can be called, and
          by which playbooks. With it, no run prints a password that C(gpu_nova_deployer_args) holds.
        type: raw
        default: false
        version_added: 0.3.0
      gpu_nova_deployer_program:
        description: >-
          The program that C(gpu_nova_deployer_apply) calls, such as C(/opt/kolla/bin/kolla-ansible). Its folder comes
          first in the deployer's C(PATH), so a virtual environment need not be active. Default: the deployer's usual
          name, found in C(PATH).
        type: raw
        version_added: 0.3.0
      gpu_nova_deployer_timeout:
        description: >-
          The seconds for one call of the deployer. After them it is stopped, and its hosts are pending.
        type: raw
        default: 3600
        version_added: 0.3.0
      gpu_nova_node_set:
        description: >-
          For the deployer C(edpm), the name of the compute host's C(OpenStackDataPlaneNodeSet).
        type: raw
      gpu_nova_node_set_service:
        description: >-
          For the deployer C(edpm), the name of the C(OpenStackDataPlaneService) that installs Nova on the node set. The
          deployment runs only that service. Default: the deployment runs every service of the node set.
        type: raw
        version_added: 0.3.0
      gpu_nova_config_files:
        description: >-
          The configuration files that Nova reads, in the order in which it reads them. Default: found from how each
          service starts.
        type: raw
      gpu_nova_pci_in_placement:
        description: >-
          Whether Nova schedules PCI devices through Placement. C(auto) turns that on only where it affects nothing but
          the pools. C(true) turns it on in spite of other aliases and devices, and C(false) never turns it on. Nova
          cannot stop reporting PCI devices to Placement once it has started.
        type: raw
        default: auto
      gpu_isolate_hosts:
        description: >-
          C(true) keeps servers without a GPU off the GPU hosts, and C(false) opens those hosts to them again. Default:
          each host stays as it is.
        type: raw
        version_added: 0.3.0
      gpu_plan_computes:
        description: >-
          All compute hosts with GPUs, also those outside this run. Default: the group C(gpu_compute), or else the
          play's hosts that are not controllers.
        type: list
        elements: str
      gpu_plan_controllers:
        description: >-
          All hosts of Nova's API, scheduler and conductor. Default: the group C(gpu_controllers).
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
