---
argument_specs:
  main:
    short_description: Apply the fixes that touch no guest
    description:
      - Audits, repairs what it safely can, audits again, and lists what remains for a person.
      - The variables of the role C(gpu_audit) apply too. Findings that C(gpu_audit_ignore) accepts are left alone.
      - Run it on all hosts in one batch, without C(serial). For batches, use the playbook and C(gpu_serial).
    author: The gpufleet.compute contributors
    options:  # `make docs` writes what stands under each name
      gpu_cloud:
        description: >-
          The cloud, with an administrator's credentials: a name from C(clouds.yaml), or a mapping like an entry of that
          file. C(drain), C(resume), C(maintain), C(decommission), C(explain) and C(verify) need it. Without it, the
          other playbooks skip Placement, the flavors and the servers. Provisioning then withdraws nothing that
          Placement offers, and C(repair) removes no mdev.
        type: raw
      gpu_repair_findings:
        description: >-
          The ids of the findings to repair. You can add C(allocation-orphaned). You can also add C(card-missing),
          C(card-remap-failed), C(card-xid), C(card-ecc-errors), C(card-pcie-errors) and C(card-remap-pending), each of
          which quarantines the card.
        type: raw
        default: [card-dead, mdev-missing, mdev-stranded, provider-stale]
      gpu_repair_quarantine_share:
        description: >-
          No card is quarantined for its health if more than this share of its pool's cards, in the whole fleet, would
          then be out of service. Dead cards and those in C(gpu_quarantine) count towards the share, but they are always
          quarantined.
        type: raw
        default: 25%
        version_added: 0.3.0
      gpu_repair_computes:
        description: >-
          All compute hosts with GPUs, also those outside this run. Default: the group C(gpu_compute), or else the
          play's hosts that are not controllers.
        type: list
        elements: str
      gpu_repair_controllers:
        description: >-
          All hosts of Nova's API, scheduler and conductor. Default: the group C(gpu_controllers).
        type: list
        elements: str
    examples: |
      - name: Repair the GPU hosts of an inventory with other groups
        hosts: hypervisors:api
        become: true
        gather_facts: false
        roles:
          - role: gpufleet.compute.gpu_repair
            gpu_cloud: production
            gpu_repair_findings: [mdev-missing, provider-stale]
            gpu_repair_computes: "{{ groups.hypervisors }}"
            gpu_repair_controllers: "{{ groups.api }}"
