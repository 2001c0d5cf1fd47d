---
major_changes:
  - >-
    The playbooks ``drain``, ``resume`` and ``maintain`` move guests off hosts, and roll a kernel patch or a new NVIDIA
    driver through the fleet. ``--check`` shows what would become of each guest.
  - The playbook ``decommission`` takes the pools and the collection's files off a host, and can retire its service.
minor_changes:
  - Where ``gpu_drain_moves`` is set, ``provision`` drains a host that needs a reboot.
  - In ``provision``, a host whose guests prevent a driver upgrade is pending, and no longer fails the other hosts.
  - The summary of ``provision`` names the guests that a permitted reboot has stopped.
  - The audit reports a host that is still drained as ``host-drained``.
  - vgpu_host_driver - ``signing_key`` and ``signing_cert`` sign the modules for Secure Boot.
  - vgpu_host_driver - the driver is also built for the kernel that the host boots next.
  - nova_gpu_config - ``remove_flags`` takes ``report_in_placement`` or ``pci_in_placement`` out of the files.
