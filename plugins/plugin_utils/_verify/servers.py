"""The servers that are already there: which of them may be entered, and the outcome of each."""

from __future__ import annotations

import contextlib
from collections import defaultdict
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass, replace

from ...module_utils._model.canary import CANARY_MARK
from ...module_utils._model.cloud import Server
from ...module_utils._model.errors import GpuError
from ...module_utils._model.guest import GuestView
from .._audit.rules.servers import card_lost, domain_missing
from .._fleet.compute_host import ComputeHost
from .._fleet.fleet import Fleet
from .._fleet.snapshot import Snapshot
from .._fleet.unknown import Unknown
from .outcome import Depth, GuestFinding, Outcome, Verdict, outcome_of

_LEFTOVER = "It is named like a canary. If a killed run left it, the next run with canaries deletes it."


@dataclass(frozen=True)
class Named:
    """A guest that the operator named, by its server's id or name."""

    server: str
    view: GuestView | None = None  # None where nothing asked it


def verifiable(snapshot: Snapshot) -> Fleet:
    fleet = Fleet(snapshot)
    try:
        fleet.cloud.require("providers", "servers", "migrations")
    except Unknown as reason:
        raise GpuError(f"Nothing can be verified without the servers and their flavors. {reason}") from None
    return fleet


def readable_hosts(fleet: Fleet) -> tuple[list[ComputeHost], dict[str, str]]:
    """The compute hosts of this run whose guests can be judged, and for each of the others why not."""
    readable, unread = [], {}
    for host in fleet.computes:
        if host.record.in_run:
            try:
                host.guests, host.offers, host.servers_without_domain  # noqa: B018
                readable.append(host)
            except Unknown as reason:
                unread[host.name] = host.record.error or str(reason)
    return readable, unread


def find_server(fleet: Fleet, named: str) -> Server:
    """Tenants choose names, so a name that two servers have selects neither."""
    servers = fleet.cloud.servers
    matches = [servers[named]] if named in servers else [each for each in servers.values() if each.name == named]
    if len(matches) > 1:
        raise GpuError(f"{len(matches)} servers have this name. Give the id of one.")
    if not matches:
        raise GpuError("No server has this name or id.")
    return matches[0]


def domains_to_ask(fleet: Fleet, named: Iterable[str]) -> dict[str, list[str]]:
    """The UUIDs for each host. What is left out here gets its reason in `outcomes`."""
    wanted = set()
    for each in named:
        with contextlib.suppress(GpuError):
            wanted.add(find_server(fleet, each).id)
    hosts, _ = readable_hosts(fleet)
    return {host.name: [guest.server.id for guest in host.guests if guest.server.id in wanted] for host in hosts}


def outcomes(snapshot: Snapshot, named: Sequence[Named]) -> Iterator[Outcome]:
    """For each server that is named, asks for a GPU or holds one."""
    fleet = verifiable(snapshot)
    answers: dict[str, list[GuestView]] = defaultdict(list)
    for each in named:
        try:
            answers[find_server(fleet, each.server).id].extend(filter(None, [each.view]))
        except GpuError as error:
            yield Outcome(each.server, Verdict.NOT_ENTERED, notes=(str(error),))
    # Of two ways into one guest, one that worked is enough.
    views = {key: min(seen, key=lambda view: bool(view.error)) for key, seen in answers.items() if seen}

    fleet = Fleet(replace(snapshot, guests=views))
    hosts, _ = readable_hosts(fleet)
    at_rest = {guest.server.id: guest for host in hosts for guest in host.guests}
    without_domain = {server_id: host for host in hosts for server_id in host.servers_without_domain}
    host_names = {host.root.name: host.name for host in hosts}
    for server in fleet.cloud.servers.values():
        is_named, host = server.id in answers, host_names.get(server.hypervisor_hostname or "")
        if guest := at_rest.get(server.id):
            outcome = outcome_of(guest)
            if server.name.startswith(f"{CANARY_MARK}-"):
                outcome = replace(outcome, notes=(*outcome.notes, _LEFTOVER))
            if is_named or guest.wants or outcome.gpus or outcome.findings:
                yield outcome
        elif server.id in without_domain and (findings := _without_domain(without_domain[server.id], server)):
            yield Outcome(
                server.name, Verdict.WRONG, Depth.DOMAIN, server.id, host, server.flavor.name, findings=findings
            )
        elif is_named or (host and fleet.wants(server.flavor)):
            verdict, note = _why_not(fleet, server, host)
            verdict = verdict if is_named else Verdict.SKIPPED
            yield Outcome(server.name, verdict, id=server.id, host=host, flavor=server.flavor.name, notes=(note,))


def _without_domain(host: ComputeHost, server: Server) -> tuple[GuestFinding, ...]:
    rules = {"server-stranded": card_lost, "guest-count-mismatch": domain_missing}
    return tuple(
        GuestFinding(check, each.cause, each.fix) for check, rule in rules.items() for each in rule(host, server)
    )


def _why_not(fleet: Fleet, server: Server, host: str | None) -> tuple[Verdict, str]:
    """Why a server was not judged, and what that means if the operator named it."""
    if fleet.cloud.is_in_flux(server.id):
        return Verdict.SKIPPED, "It was building, moving or being deleted."
    if host:
        return Verdict.NOT_ENTERED, f"It is {server.status}, and has no domain that can be judged."
    if not server.hypervisor_hostname:
        return Verdict.NOT_ENTERED, f"It is {server.status}, and on no host."
    is_limited = not all(each.record.in_run for each in fleet.computes)
    verdict = Verdict.SKIPPED if is_limited else Verdict.NOT_ENTERED
    return verdict, f"It is on {server.hypervisor_hostname}, which this run did not read."
