"""The outcome of each canary of a batch."""

from __future__ import annotations

from collections.abc import Iterator, Mapping, Sequence
from dataclasses import replace

from ...module_utils._model.canary import CANARY_MARK, Canary
from ...module_utils._model.cloud import CloudFacts, Flavor
from ...module_utils._model.hardware import HostFacts
from .._fleet.compute_host import ComputeHost
from .._fleet.fleet import Fleet
from .._fleet.scheduling.request import BootRequest, ComputeNode
from .._fleet.scheduling.scheduler import Scheduler
from .._fleet.snapshot import Snapshot
from .outcome import Outcome, Verdict, outcome_of
from .servers import readable_hosts

_AGGREGATE_SPEC = "aggregate_instance_extra_specs:"
_NO_DISK = "Its flavor has no disk, so by default only an administrator can boot it from an image."


def canary_outcomes(before: Snapshot, canaries: Sequence[Canary], facts: Mapping[str, HostFacts]) -> Iterator[Outcome]:
    """`facts` are those of the hosts while the canaries were up. They stay unbooted in check mode."""
    fleet = Fleet(before)
    hosts = {host.root.name: host for host in readable_hosts(fleet)[0]}
    flavors = {flavor.id: flavor for flavor in fleet.cloud.flavors}
    during = replace(
        before,
        hosts=tuple(replace(record, facts=facts.get(record.name)) for record in before.hosts),
        cloud=replace(before.cloud or CloudFacts(), servers=tuple(each.server for each in canaries if each.server)),
        guests={each.server.id: each.view for each in canaries if each.server and each.view},
    )
    guests = {guest.server.id: guest for host in readable_hosts(Fleet(during))[0] for guest in host.guests}
    for canary in canaries:
        host, flavor = hosts[canary.hypervisor], flavors[canary.flavor]
        if canary.server and not canary.fault and canary.server.id in guests:
            outcome = outcome_of(guests[canary.server.id])
            yield outcome if flavor.disk else replace(outcome, notes=(*outcome.notes, _NO_DISK))
        else:
            verdict, note = _why_not(canary, flavor, host)
            name, server_id = (canary.server.name, canary.server.id) if canary.server else (CANARY_MARK, None)
            yield Outcome(name, verdict, id=server_id, host=host.name, flavor=flavor.name, notes=(note,))


def _why_not(canary: Canary, flavor: Flavor, host: ComputeHost) -> tuple[Verdict, str]:
    if canary.fault is None:
        if canary.server is None:
            return Verdict.SKIPPED, "Check mode boots no canary."
        return Verdict.NOT_ENTERED, "It booted, but its domain could not be read."
    if "No valid host" not in canary.fault:
        return Verdict.NOT_BOOTED, canary.fault
    request = BootRequest(flavor=flavor, project_id=canary.server.project_id if canary.server else None)
    if limit := Scheduler(host.fleet).room(ComputeNode.of(host), request).obstacle:
        return Verdict.SKIPPED, f"The scheduler does not send it to this host. {limit.text}"
    if host.cloud.aggregates_by_host is None and any(key.startswith(_AGGREGATE_SPEC) for key in flavor.extra_specs):
        return Verdict.SKIPPED, "The scheduler refused it, and its flavor may be tied to an aggregate of other hosts."
    return Verdict.NOT_BOOTED, f"{canary.fault} Its GPUs looked free, so run gpufleet.compute.audit for the cause."
