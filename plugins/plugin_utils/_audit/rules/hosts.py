"""Rules about hosts that could not be read."""

from __future__ import annotations

from collections.abc import Iterator

from ....module_utils._model.hardware import LibvirtState
from ....module_utils._model.maintenance import DRAIN_REASON
from ....module_utils._model.nova import Service
from ..._fleet.compute_host import ComputeHost
from ..._fleet.fleet import Fleet
from ..._fleet.host import Host
from ..._fleet.unknown import Unknown
from ..._nova.names import provider_device
from ..._text import command
from ..findings import Problem
from ..phrases import some
from ..register import on_compute, on_fleet, on_host


@on_host("host-unreachable")
def unreachable(host: Host) -> Iterator[Problem]:
    if host.record.error:
        yield Problem(
            host.name,
            f"It could not be read: {host.record.error}",
            f"Make {command('ansible', host.name, '--become', '-m', 'ping')} work, "
            "or take the host out of the inventory.",
        )


@on_compute("host-unreachable")
def unseen(host: ComputeHost) -> Iterator[Problem]:
    """With neither its settings nor its domains, next to nothing is checked."""
    if host.record.error:
        return
    libvirt, config = host.facts.libvirt, host.nova.config(Service.COMPUTE)
    if libvirt.state is LibvirtState.UNREACHABLE and config and config.error:
        yield Problem(
            host.name,
            f"Neither Nova's settings ({config.error}) nor its domains ({libvirt.error}) could be read.",
            "Start libvirt or set gpu_libvirt_uri, and check gpu_nova_config_files and that the run becomes root.",
        )


@on_compute("host-drained")
def drained(host: ComputeHost) -> Iterator[Problem]:
    progress = host.facts.maintenance
    service = host.cloud.hypervisors.get(host.root.uuid) if host.is_in_placement else None
    # After a decommissioning, only the service still shows a drain.
    if not (progress.is_out_of_service or (service and service.disabled_reason == DRAIN_REASON)):
        return
    fix = (
        f"When its maintenance is over, run {command('ansible-playbook', 'gpufleet.compute.resume', '-l', host.name)}."
    )
    cause = "It is drained, and takes no servers."
    if progress.roll and not progress.is_drained:
        cause = f"The roll that began at {progress.roll.began} has disabled it, and has not returned it to service."
        fix = f"Unless that run is still going, run gpufleet.compute.{progress.roll.playbook} again, which carries on."
    stopped = f" These servers are stopped until then: {some(progress.stopped)}." if progress.stopped else ""
    yield Problem(host.name, cause + stopped, fix)


@on_fleet("host-unreachable")
def outside_the_inventory(fleet: Fleet) -> Iterator[Problem]:
    """Nothing is wrong with such a host, but the report must not pass for one of the whole cloud."""
    if len(fleet.seen_computes) == len(fleet.computes):
        roots = {provider.root_uuid for provider in fleet.providers_elsewhere if provider_device(provider)}
        if names := sorted(fleet.cloud.roots[uuid].name for uuid in roots if uuid in fleet.cloud.roots):
            raise Unknown(f"Placement also has devices on {some(names)}, which the inventory's compute hosts lack.")
    yield from ()
