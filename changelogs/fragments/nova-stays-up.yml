---
minor_changes:
  - gpu_facts - ``libvirt`` has ``qemu_version``, and has ``version`` also where it is asked through ``virsh``.
  - nova_gpu_config - the new option ``force`` edits files that another tool manages.
  - >-
    nova_gpu_config_info - a service has ``overrides`` and ``without_unit``, and is listed once for each unit that runs
    it. ``deployer`` can also be ``juju``, ``puppet``, ``chef``, ``salt`` or ``other``.
  - >-
    ``config-invalid`` also reports a filter that Nova has removed, ``live_migratable`` on an older libvirt or QEMU, VFs
    of one card that differ in it, and a ``devname`` of Neutron's under ``report_in_placement``.
bugfixes:
  - >-
    ``provision`` refuses, before any change, settings with which a service of Nova would not start. A host whose
    running service already has such an error in its files is pending, and is not restarted.
  - A ``device_spec`` whose ``physical_network`` is null or empty is no longer taken for Neutron's.
  - >-
    A nova-compute in a pod or a snap is read through its process, and its cards wait for it. Nothing is taken from a
    host that Placement knows and on which nova-compute is not found.
  - >-
    Files that Juju, Puppet, Chef, Salt, or OpenStack-Ansible with distribution packages writes are no longer edited.
    To go on editing them, set ``gpu_nova_deployer`` to ``packages``.
  - GPU options in a service's environment, such as ``OS_DEVICES__ENABLED_MDEV_TYPES``, are no longer ignored.
  - >-
    An API, a scheduler or a conductor under another unit name, such as ``openstack-nova-os-compute-api`` or
    ``devstack@n-cond-cell1``, is now configured, restarted and audited.
