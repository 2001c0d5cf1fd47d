---
argument_specs:
  main:
    short_description: Audit GPU capacity, changing nothing
    description:
      - Reads the hosts and the cloud, or saved snapshots, and names each disagreement with its cause and fix.
      - "With C(tasks_from: provisioned) it fails only on what O(gpu_pools) manages, and does nothing in check mode."
      - Run it on all hosts in one batch, without C(serial).
    author: The gpufleet.compute contributors
    options:  # `make docs` writes what stands under each name
      gpu_cloud:
        description: >-
          The cloud, with an administrator's credentials: a name from C(clouds.yaml), or a mapping like an entry of that
          file. C(drain), C(resume), C(maintain), C(decommission), C(explain) and C(verify) need it. Without it, the
          other playbooks skip Placement, the flavors and the servers. Provisioning then withdraws nothing that
          Placement offers, and C(repair) removes no mdev.
        type: raw
      gpu_pools:
        description: >-
          The kinds of GPU that guests can ask for. Each pool has a C(name) and a C(profile), which is a vGPU type,
          C(passthrough) or C(sriov). Its other keys choose its cards and declare its C(flavors), and
          C(docs/reference/pools.md) explains them all. Provisioning needs pools on every compute host. The audit needs
          none, but compares the hosts with them where they are set.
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
      gpu_nova_config_files:
        description: >-
          The configuration files that Nova reads, in the order in which it reads them. Default: found from how each
          service starts.
        type: raw
      gpu_nova_deployer_dir:
        description: >-
          The folder that holds the deployer's inputs, on the machine that runs Ansible. The inputs are written only if
          C(gpu_nova_deployer) is set too. A control plane that runs in pods is read from its export there.
        type: raw
      gpu_nova_deployer:
        description: >-
          The tool that writes Nova's files on the host. With C(packages) the run edits the files itself, and with
          C(files) it only renders the settings into the report folder. C(docs/deployers/README.md) lists the other
          values. Default: C(packages) where that is detected, and otherwise C(files).
        type: raw
      gpu_audit_fail_on:
        description: >-
          Which findings make the run fail. With C(error) only errors do, with C(warning) warnings do too, and with
          C(never) none do.
        type: raw
        default: error
      gpu_audit_ignore:
        description: >-
          The findings that you accept. Each entry has an C(id), a C(subject) and a C(reason), and may have a C(host)
          and an C(until) date. An accepted finding fails no run, is not repaired, and keeps no host out of service.
        type: raw
        default: []
      gpu_audit_snapshots:
        description: >-
          Saved C(snapshot.json) files to audit together. No host and no cloud is then asked.
        type: raw
        default: []
      gpu_audit_computes:
        description: >-
          All compute hosts with GPUs, also those outside this run. Default: the group C(gpu_compute), or else the
          play's hosts that are not controllers.
        type: list
        elements: str
      gpu_audit_controllers:
        description: >-
          All hosts of Nova's API, scheduler and conductor. Default: the group C(gpu_controllers).
        type: list
        elements: str
    examples: |
      - name: Audit the GPU hosts of an inventory with other groups
        hosts: hypervisors:api
        become: true
        gather_facts: false
        roles:
          - role: gpufleet.compute.gpu_audit
            gpu_cloud: production
            gpu_audit_computes: "{{ groups.hypervisors }}"
            gpu_audit_controllers: "{{ groups.api }}"
