"""Rules about servers that cannot start, move or be unshelved with the GPU that they ask for."""

from __future__ import annotations

from collections.abc import Iterable, Iterator

from ....module_utils._model.cloud import Server
from ....module_utils._model.wording import listing
from ..._fleet.compute_host import RUNNING, ComputeHost
from ..._fleet.fleet import Fleet
from ..._fleet.unknown import Unknown
from ..._nova import features
from ..._nova.names import VGPU, AttachmentType
from ..cures import reallocate
from ..findings import ERROR, WARNING, Problem
from ..phrases import hard_reboot, identity
from ..register import on_compute, on_fleet
from ..stranding import OFFLOADED, strandings


@on_fleet("server-stranded")
def offloaded_stranded(fleet: Fleet) -> Iterator[Problem]:
    return _stranded(fleet, (each for each in fleet.cloud.servers.values() if each.status == OFFLOADED), None)


@on_compute("server-stranded")
def resident_stranded(host: ComputeHost) -> Iterator[Problem]:
    servers = host.cloud.servers_by_node.get(host.root.name, ())
    return _stranded(host.fleet, (each for each in servers if each.status != OFFLOADED), host)


def _stranded(fleet: Fleet, servers: Iterable[Server], host: ComputeHost | None) -> Iterator[Problem]:
    """One server that cannot be judged does not hide the others."""
    unknown = None
    for server in (server for server in servers if not fleet.cloud.is_in_flux(server.id)):
        try:
            for found in strandings(fleet, server, host):
                if not (host and found.is_outage):
                    yield Problem(server.name, f"{identity(server)} {found.cause}", found.fix, found.severity)
        except Unknown as reason:
            unknown = reason
    if unknown:
        raise unknown


@on_compute("server-stranded")
def cards_lost(host: ComputeHost) -> Iterator[Problem]:
    for server in host.servers_without_domain.values():
        yield from card_lost(host, server)


def card_lost(host: ComputeHost, server: Server) -> Iterator[Problem]:
    """Without a domain, only its allocation shows that a server still owns a PCI device."""
    booked = (
        address for attachment, address in host.allocations.get(server.id, ()) if attachment is AttachmentType.PCI
    )
    if lost := sorted(address for address in booked if not (card := host.card_at(address)) or card.dead):
        yield Problem(
            server.name,
            f"{identity(server)} Its card {listing(lost)} is dead or missing, so it cannot start.",
            f"Bring the card back, or put one of the same model in its slot. Then run {hard_reboot(server)}.",
            cards=tuple(lost),
        )


@on_compute("guest-count-mismatch")
def domains_missing(host: ComputeHost) -> Iterator[Problem]:
    for server in host.servers_without_domain.values():
        yield from domain_missing(host, server)


def domain_missing(host: ComputeHost, server: Server) -> Iterator[Problem]:
    """Nova keeps a server's PCI devices in its database, but its mdevs only in the domain."""
    wants = host.fleet.wants(server.flavor)
    has_mdevs = any(want.attachment is AttachmentType.MDEV for want in wants)
    asks_plain_vgpu = bool(server.flavor.extra_specs.get(f"resources:{VGPU}"))
    regains = asks_plain_vgpu and server.id in host.allocations and features.MDEVS_REASSIGNED.is_in(host.release)
    is_running = server.status in RUNNING
    missing = f"{identity(server)} libvirt on {host.name} has no domain for it"
    check = "Check that gpu_libvirt_uri is Nova's, and that no other host runs it."
    if has_mdevs and not regains:
        is_sure = is_running or not asks_plain_vgpu
        yield Problem(
            server.name,
            f"{missing}. Only the domain records a server's mdevs, so it {'would' if is_sure else 'may'} start "
            "with no GPU.",
            f"{f'{check} ' if is_running else ''}Nova cannot shelve or move a server without a domain, so first run "
            f"{hard_reboot(server)}, which starts it. {reallocate(host, server, status='ACTIVE')}",
            ERROR if is_sure else WARNING,
        )
    elif wants and is_running:
        yield Problem(server.name, f"{missing}, so it has no GPU.", f"{check} Then run {hard_reboot(server)}.")
