---
major_changes:
  - The playbook ``explain`` says why a server failed, or why a flavor cannot boot.
minor_changes:
  - >-
    The audit's count of servers that can still boot honours disk, aggregates, NUMA nodes, pinned CPUs and huge pages,
    and says ``at most`` where something is not modelled. ``flavor-unschedulable`` covers the same.
  - >-
    The audit names any filter that the scheduler lacks, a GPU with the tags of a network card, a Cyborg server without
    its devices, and more of Nova's bugs.
  - >-
    ``adopt`` also writes an inventory in which equal hosts share their pools, and adopts flavors that ask for plain
    ``VGPU`` with the new flavor key ``any_pool``.
  - gpu_cloud_info - ``gather`` takes ``aggregates``, and flavors have ``ephemeral`` and ``swap``.
  - gpu_facts - the facts have the host's NUMA nodes, and those of each domain.
bugfixes:
  - >-
    An enabled mdev type that nothing asks for, and a vGPU card that is also in ``device_spec`` with no alias for it,
    are warnings and no longer errors.
  - Canaries boot in their host's zone, and are skipped on a host that is reserved for another project.
  - A migration that has stood still for a day no longer keeps its server from being audited.
  - The fix for ``max_instances`` over several cards no longer leaves vGPUs out.
  - The fix for an unknown key in ``device_spec`` no longer proposes ``devname``.
  - The fix for a PCI device that left ``device_spec`` under a server now puts it back first.
