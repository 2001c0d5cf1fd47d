---
minor_changes:
  - >-
    audit - the new finding ``server-stranded`` names servers that cannot move or be unshelved because their alias,
    class or trait is gone, and those whose stored request may be older than their class.
  - audit - the new finding ``card-mig-mode-on`` names a card that is offered whole with MIG mode on.
  - gpu_cloud_info - ``gather`` takes ``history``, which says when classes were created and servers moved.
bugfixes:
  - >-
    audit, verify - servers that are in error, or stopped without a domain, are judged. One that would start without
    its vGPU is ``guest-count-mismatch``.
  - audit - shelving is no longer advised for a server that might not be unshelved again.
  - >-
    audit - a server that got another PCI device at a move than Placement chose is blamed on Nova's bug and not on the
    host's settings, with a cure that fits.
