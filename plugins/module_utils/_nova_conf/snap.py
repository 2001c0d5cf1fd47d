"""Sunbeam's nova-compute, which runs in the snap openstack-hypervisor."""

from __future__ import annotations

from dataclasses import replace

from .._model.nova import Service
from .launch import Launch, launch_of
from .systemd import Unit

COMPUTE_UNIT = "snap.openstack-hypervisor.nova-compute"

_PROGRAM = "/snap/openstack-hypervisor/current/usr/bin/nova-compute"
_SETTINGS = "/var/snap/openstack-hypervisor/common/etc/nova"


def launch_in_snap(unit: Unit) -> Launch:
    """The unit runs a wrapper without arguments, and the wrapper starts nova-compute with these."""
    argv = (_PROGRAM, "--config-file", f"{_SETTINGS}/nova.conf", "--config-dir", f"{_SETTINGS}/nova.conf.d")
    return replace(launch_of(Service.COMPUTE, unit), argv=argv)
