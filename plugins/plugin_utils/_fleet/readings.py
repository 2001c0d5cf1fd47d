"""Joining readings that were made at different moments, so that what changed between them raises no alarm."""

from __future__ import annotations

from collections.abc import Collection, Iterable, Sequence
from dataclasses import replace

from ...module_utils._model.cloud import CloudFacts
from .snapshot import HostRecord, Snapshot

_TELLING_PARTS = ("providers", "servers", "migrations")


def with_cloud(snapshot: Snapshot, before: CloudFacts, after: CloudFacts, in_flux: Iterable[str] = ()) -> Snapshot:
    """The servers are listed before and after the hosts are read. Those that are the same in both stood still.

    `in_flux` has the other consumers that are known to have changed.
    """
    unread = {part: before.unread[part] for part in ("servers", "migrations") if part in before.unread} | after.unread
    changed = _changed(replace(before, providers=()), replace(after, providers=()))
    return replace(snapshot, cloud=replace(after, unread=unread), in_flux=tuple(sorted(changed.union(in_flux))))


def without_departed(snapshot: Snapshot, seen_servers: Collection[str], fresh: Collection[str]) -> Snapshot:
    """A host that was read long ago still shows the domains of servers that have left it since."""
    places = {server.id: server.hypervisor_hostname for server in (snapshot.cloud.servers if snapshot.cloud else ())}

    def updated(record: HostRecord) -> HostRecord:
        if record.facts is None or record.name in fresh:
            return record
        libvirt, names = record.facts.libvirt, (record.facts.libvirt.hostname, record.facts.hostname)
        domains = (
            each for each in libvirt.domains if each.uuid not in seen_servers or places.get(each.uuid, "") in names
        )
        return replace(record, facts=replace(record.facts, libvirt=replace(libvirt, domains=tuple(domains))))

    return replace(snapshot, hosts=tuple(map(updated, snapshot.hosts)))


def merge(snapshots: Sequence[Snapshot]) -> Snapshot:
    """Each host comes from the latest run that read it, and the cloud from the latest that read most of it."""
    ordered = sorted(snapshots, key=lambda snapshot: snapshot.taken)
    sources: dict[str, tuple[HostRecord, Snapshot]] = {}
    for snapshot in ordered:
        for record in snapshot.hosts:
            if record.name not in sources or _worth(record) >= _worth(sources[record.name][0]):
                sources[record.name] = record, snapshot
    clouds = [snapshot.cloud for snapshot in reversed(ordered) if snapshot.cloud]
    cloud = min(clouds, key=lambda each: len(each.unread), default=None)
    used = {id(snapshot): snapshot for _, snapshot in sources.values()}.values()
    in_flux = {consumer for snapshot in ordered if snapshot.cloud is cloud for consumer in snapshot.in_flux}
    for snapshot in used:
        in_flux.update(snapshot.in_flux, _changed_since(snapshot, cloud) if cloud else ())
    return Snapshot(
        taken=ordered[-1].taken,
        hosts=tuple(record for record, _ in sources.values()),
        cloud=cloud,
        in_flux=tuple(sorted(in_flux)),
        guests={server: view for snapshot in ordered for server, view in snapshot.guests.items()},
    )


def _worth(record: HostRecord) -> tuple[bool, bool]:
    return record.in_run, record.error is None


def _changed_since(snapshot: Snapshot, cloud: CloudFacts) -> set[str]:
    """Where its own run did not read the servers, only their dates can tell."""
    if snapshot.cloud and (snapshot.cloud is cloud or not snapshot.cloud.unread.keys() & _TELLING_PARTS):
        return _changed(snapshot.cloud, cloud)
    return {server.id for server in cloud.servers if not server.updated or server.updated >= snapshot.taken}


def _changed(one: CloudFacts, other: CloudFacts) -> set[str]:
    if one is other:
        return set()
    states = [_states(one), _states(other)]
    changed = {key for key in {*states[0], *states[1]} if states[0].get(key) != states[1].get(key)}
    return changed | {each for move in one.migrations for each in move.consumers_in_flux}


def _states(cloud: CloudFacts) -> dict[str, list[object]]:
    """All that is known of each server and each other consumer."""
    states: dict[str, list[object]] = {server.id: [server] for server in cloud.servers}
    for provider in cloud.providers:
        for consumer, amounts in provider.allocations.items():
            states.setdefault(consumer, []).append((provider.uuid, amounts))
    return states
