"""Which of a host's devices belong to servers, also where no domain shows it.

Nova undefines a domain when a start fails, and on the source of a resize. The server keeps its devices in Nova's
database, which no API shows, and takes them back when it starts.
"""

from __future__ import annotations

from collections import defaultdict
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace

from ....module_utils._model.cloud import Server
from ....module_utils._model.hardware import Domain, Function, HostFacts
from ..._fleet.servers import Owner, Owners, ServerRequest, Servers, requests_of
from ..._nova.aliases import Alias, alias_matches, alias_selects
from ..._nova.names import AttachmentType, provider_device
from ..._nova.offers import Offer
from .current_state import CurrentState


@dataclass(frozen=True)
class ServerDomain(Domain):
    """A server, in the form that every guard on a card understands."""

    description: str = ""

    def __str__(self) -> str:
        return self.description


def with_servers(now: CurrentState, node: str) -> HostFacts:
    """The host's facts, in which each domain names its server and each server has every device that may be its own."""
    servers = now.servers
    domains = [_naming_its_server(domain, servers) for domain in now.facts.libvirt.domains]
    resizes = {migration.server_id: migration.uuid for migration in servers.resizes_from(node)}
    for server in servers.on(node):
        if server.id in resizes:
            devices = _devices_before_resize(now, resizes[server.id])
            reason = "which takes it back if its resize is reverted"
        else:
            devices = _devices_outside_domain(now, server)
            reason = "which may own it, although no domain shows that until the server starts"
        if devices:
            description = f"{server}, {reason}"
            domains.append(
                ServerDomain(
                    name=server.name, uuid=server.id, running=False, pci_devices=devices, description=description
                )
            )
    return replace(now.facts, libvirt=replace(now.facts.libvirt, domains=tuple(domains)))


def all_owners(hosts: Sequence[tuple[CurrentState, str]]) -> Owners:
    """The cloud's servers, and the guests that are presumed on these hosts, each of which comes with its node."""
    known = hosts[0][0].servers.owners if hosts else {}
    owners: Owners = defaultdict(list, {request: list(its_owners) for request, its_owners in known.items()})
    for now, node in hosts:
        for request, owner in _presumed_owners(now, node):
            owners[request].append(owner)
    return dict(owners)


def _presumed_owners(now: CurrentState, node: str) -> Iterator[tuple[ServerRequest, Owner]]:
    """Guests whose flavor cannot be read. Each is taken to ask for every alias that fits one of its devices."""
    servers = now.servers
    resizing = {migration.server_id for migration in servers.resizes_from(node)}
    for domain in now.facts.libvirt.domains:
        if servers.cloud and domain.uuid not in resizing:
            continue
        offers = [offer for address in domain.pci_devices for offer in now.offers_at(address)]
        for name, definitions in servers.aliases.items():
            if any(_gets(now, definitions, offer) for offer in offers):
                yield ServerRequest(alias=name, count=1), Owner(description=str(domain), node=node)


def _naming_its_server(domain: Domain, servers: Servers) -> Domain:
    server = servers.by_id.get(domain.uuid)
    if server is None:
        return domain
    state = "running" if domain.running else "stopped"
    project = server.project_name or server.project_id
    description = f"{state} guest {server.name!r} ({domain.name}, server {server.id}, project {project})"
    return ServerDomain(**vars(domain), description=description)


def _devices_outside_domain(now: CurrentState, server: Server) -> tuple[str, ...]:
    """Placement always names a server's mdev parent, so only PCI devices can be in doubt."""
    own = [
        address for domain in now.facts.libvirt.domains if domain.uuid == server.id for address in domain.pci_devices
    ]
    devices: list[str] = []
    for request in requests_of(server.flavor):
        if request.alias is None:
            continue
        definitions = now.servers.aliases.get(request.alias, ())
        missing = request.count - sum(_has_ids_of(now, definitions, address) for address in own)
        if missing > 0:
            devices += _candidates(now, definitions, missing, server.id)
    return tuple(devices)


def _candidates(now: CurrentState, definitions: Sequence[Alias], count: int, consumer: str) -> list[str]:
    """The devices that could be those of a consumer which has `count` of an alias."""
    offered = [address for address in _idle_offers(now) if _has_ids_of(now, definitions, address)]
    allocated = [address for address in offered if now.facts.pf_of(address) in _allocated_cards(now, consumer)]
    if len(allocated) >= count:
        return allocated
    if len(offered) >= count:
        return offered
    # A server also keeps a device that has left device_spec.
    cards = (card for card in now.facts.cards if not card.vgpus and not card.vfs and not _is_taken(now, card.address))
    return offered + [card.address for card in cards if _has_ids_of(now, definitions, card.address)]


def _devices_before_resize(now: CurrentState, migration: str) -> tuple[str, ...]:
    """The old flavor is unknown. Where Nova reports PCI devices, the migration's allocation names their cards."""
    if now.reports_pci:
        cards = _allocated_cards(now, migration)
        return tuple(address for address in _idle_offers(now) if now.facts.pf_of(address) in cards)
    return tuple(_idle_offers(now))


def _idle_offers(now: CurrentState) -> list[str]:
    """The PCI devices that an alias could get and that no domain has."""
    offers = (offer for offer in now.offers if offer.spec and not offer.spec.is_neutrons)
    return [offer.address for offer in offers if not _is_taken(now, offer.address)]


def _is_taken(now: CurrentState, address: str) -> bool:
    return any(address in domain.pci_devices for domain in now.facts.libvirt.domains)


def _allocated_cards(now: CurrentState, consumer: str) -> set[str]:
    devices = (provider_device(provider) for provider in now.providers if consumer in provider.allocations)
    return {device[1] for device in devices if device and device[0] is AttachmentType.PCI}


def _has_ids_of(now: CurrentState, definitions: Sequence[Alias], address: str) -> bool:
    """An alias that is defined nowhere, or a device that is off, could be anything."""
    function = now.facts.functions_by_address.get(address)
    if function is None or not definitions:
        return True
    return any(fits_ids(alias, function) for alias in definitions)


def fits_ids(alias: Alias, function: Function) -> bool:
    """The tags of a device may have changed since the server got it, so they are left out."""
    untagged = {key: value for key, value in alias.items() if key != "live_migratable"}
    return alias_matches(untagged, function, Offer(function.address, AttachmentType.PCI, ""))


def _gets(now: CurrentState, definitions: Sequence[Alias], offer: Offer) -> bool:
    function = now.facts.functions_by_address.get(offer.address)
    if function is None or offer.attachment is not AttachmentType.PCI:
        return False
    return any(
        alias_matches(alias, function, offer) and (not now.schedules_pci or alias_selects(alias, offer, True))
        for alias in definitions
    )
