---
minor_changes:
  - Every playbook and role checks its variables on all hosts before it reads a host, and warns of a misspelt name.
  - gpu_flavor - in check mode, Nova validates the extra specs.
bugfixes:
  - >-
    A variable that holds for the whole fleet, such as ``gpu_nova_pci_in_placement``, was read from the first host only.
    An explicit value on any host now holds, also outside ``--limit``, and explicit values that differ are refused.
  - >-
    In ``gpu_pools``, an unknown key without a value, as in ``{gpus:2}``, was dropped, and ``cards`` without a value took
    every card. Both are now refused, with the likely slip.
  - A pool whose ``cards`` name an NVSwitch, a NIC or another device that is no GPU is refused, and no longer ignored.
  - A misspelt project, or an extra spec that Nova refuses, stops the run before the first change.
  - A flavor with ``hw:maxphysaddr_mode`` or ``hw:maxphysaddr_bits`` could not be made, because Nova's API refuses them.
  - The playbooks failed under ``strategy = free``. They now set ``linear``, and the roles refuse a play that races.
