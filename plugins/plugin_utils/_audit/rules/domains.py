"""Rules about mdevs and the domains that name devices."""

from __future__ import annotations

from collections.abc import Iterator

from ....module_utils._model.hardware import Card, Domain
from ....module_utils._model.layout import Mdev
from ....module_utils._model.mechanism import Mechanism
from ....module_utils._model.wording import listing
from ..._fleet.compute_host import ComputeHost
from ..._fleet.unknown import Unknown
from ..._nova import features
from ..._nova.names import AttachmentType
from ..cures import reallocate
from ..findings import Problem
from ..phrases import create_mdev, enable_vfs, restart, some
from ..register import on_compute


@on_compute("mdev-missing")
def mdev_missing(host: ComputeHost) -> Iterator[Problem]:
    for domain in host.domains:
        yield from mdev_missing_in(host, domain)


def mdev_missing_in(host: ComputeHost, domain: Domain) -> Iterator[Problem]:
    if parents := lost_mdevs(host, domain):
        stops_nova = host.release.at_least(21) and not features.PERSISTENT_MDEVS.is_in(host.release)
        lost = [mdev.uuid for mdev in parents]
        cards = list({card.address: card for mdev in parents if (card := host.card_at(mdev.parent))}.values())
        commands = [enable_vfs(card, card.total_vfs or 0) for card in cards if card.mechanism is Mechanism.HIDDEN]
        commands += map(create_mdev, parents)
        yield Problem(
            host.name_of(domain),
            f"Its domain {domain.name} names the mdev {listing(lost)}, which does not exist, so it cannot start"
            f"{', and neither can nova-compute' if stops_nova else ''}.",
            _without_its_card(host, domain)
            or f"Create it again on the parent that the server has in Placement: `{'; '.join(commands)}`. "
            "It may last only until a reboot, so audit again.",
            cards=tuple(card.address for card in cards),
            devices=tuple(lost),
        )


def _allocation(host: ComputeHost, domain: Domain) -> dict[tuple[AttachmentType, str], int]:
    """Empty where Placement or Nova's settings are not known."""
    return host.allocations.get(domain.uuid, {}) if host.is_in_placement and host.has_settings else {}


def _without_its_card(host: ComputeHost, domain: Domain) -> str | None:
    cards = (host.facts.pf_of(address) for _, address in _allocation(host, domain) if not host.card_at(address))
    if missing := sorted(set(cards)):
        return f"Bring back its card {listing(missing)}, or put one of the same model in that slot. Then audit again."
    return None


def lost_mdevs(host: ComputeHost, domain: Domain) -> list[Mdev]:
    lost = [uuid for uuid in domain.mdevs if uuid not in host.mdevs]
    return _parents_for(host, domain, lost) if lost and not host.cloud.is_in_flux(domain.uuid) else []


def _parents_for(host: ComputeHost, domain: Domain, lost: list[str]) -> list[Mdev]:
    """From the saved layout or the allocation. Where neither tells, capitals stand for what must be filled in."""
    saved = {mdev.uuid: mdev for card in host.saved_cards for mdev in card.mdevs}
    parents = [
        address
        for (attachment, address), count in _allocation(host, domain).items()
        if attachment is AttachmentType.MDEV
        for _ in range(count)
    ]
    for mdev in filter(None, (host.mdevs.get(uuid) or saved.get(uuid) for uuid in domain.mdevs)):
        if mdev.parent in parents:
            parents.remove(mdev.parent)
    offers = (host.offers.get((AttachmentType.MDEV, parent)) for parent in parents)
    places = ((str(offer.mdev_type), offer.address) for offer in offers if offer)
    return [saved.get(uuid) or Mdev(uuid, *next(places, ("TYPE", "PARENT"))) for uuid in lost]


@on_compute("mdev-stranded")
def mdev_stranded(host: ComputeHost) -> Iterator[Problem]:
    for card in host.offered_cards:
        if not (stranded := stranded_mdevs(host, card)):
            continue
        if is_offered(host, stranded[0]):
            cause = "Placement offers the same framebuffer on empty VFs, where Nova then fails to create a vGPU."
        else:
            cause = "Nova's settings do not offer that type on that parent, so it only takes up framebuffer."
        removals = "; ".join(f"echo 1 > /sys/bus/mdev/devices/{mdev.uuid}/remove" for mdev in stranded)
        defined = host.facts.persistence.defined_mdevs if host.facts.persistence else ()
        removals += "".join(f"; mdevctl undefine -u {mdev.uuid}" for mdev in stranded if mdev.uuid in defined)
        parents = tuple(sorted({mdev.parent for mdev in stranded}))
        yield Problem(
            ", ".join(parents),
            f"No domain has {some(f'{mdev.type} on {mdev.parent}' for mdev in stranded)}. {cause}",
            f"Check that no guest has taken it since, run `{removals}`, then {restart(host.service)}.",
            cards=(card.address,),
            devices=parents,
        )


def stranded_mdevs(host: ComputeHost, card: Card) -> list[Mdev]:
    """The idle ones that Nova does not offer, or else all idle ones of a card that is offered on too many VFs."""
    idle = [mdev for mdev in card.mdevs if mdev.uuid not in host.holders and not _is_claimed(host, mdev)]
    # A quarantine withdraws the card's mdevs, and keeps them for its return.
    if not idle or host.is_dead_or_quarantined(card):
        return []
    host.require_valid_settings()
    return [mdev for mdev in idle if not is_offered(host, mdev)] or (idle if _offers_phantoms(host, card) else [])


def _is_claimed(host: ComputeHost, mdev: Mdev) -> bool:
    """By a process, or by a server that is yet to attach it, such as one that is building or suspended."""
    provider = host.providers.get((AttachmentType.MDEV, mdev.parent)) if host.is_in_placement else None
    allocated = sum(sum(provider.allocations[each].values()) for each in provider.consumers) if provider else 0
    attached = sum(each.parent == mdev.parent and uuid in host.holders for uuid, each in host.mdevs.items())
    return allocated > attached or any(mdev.uuid in process.devices for process in host.facts.processes)


def is_offered(host: ComputeHost, mdev: Mdev) -> bool:
    offer = host.offers.get((AttachmentType.MDEV, mdev.parent))
    return offer is not None and offer.mdev_type == mdev.type


def _offers_phantoms(host: ComputeHost, card: Card) -> bool:
    """On VFs that Nova is told of. A provider for any other VF is stale, which is no fault of the mdev's."""
    supplies = [supply for supply in host.supplies if supply.card is card and supply.attachment is AttachmentType.MDEV]
    if not card.vfs or all(len(supply.offers) <= supply.deliverable for supply in supplies):
        return False
    host.cloud.require("providers")
    return any(min(supply.advertised or 0, len(supply.offers)) > supply.deliverable for supply in supplies)


@on_compute("device-double-booked")
def double_booked(host: ComputeHost) -> Iterator[Problem]:
    for device, holders in host.holders.items():
        domains = [domain for domain in holders if not host.cloud.is_in_flux(domain.uuid)]
        address = host.mdevs[device].parent if device in host.mdevs else device
        if len(domains) > 1 and (card := host.card_at(address)):
            loser = min(reversed(domains), key=lambda domain: domain.running)
            yield Problem(
                address,
                f"{'It' if device == address else f'Its mdev {device}'} is named by {listing(domains)}, "
                "and only one of them can run.",
                _fix_double_booking(host, loser),
                cards=(card.address,),
            )


def _fix_double_booking(host: ComputeHost, loser: Domain) -> str:
    undefine = f"`virsh undefine {loser.uuid}`"
    try:
        guest = next((guest for guest in (*host.guests, *host.unjudged_guests) if guest.domain is loser), None)
    except Unknown:
        return (
            f"If Nova does not have {loser.uuid} on this host, run {undefine}. Otherwise audit with gpu_cloud, which "
            "shows whether that server can be shelved to get another device."
        )
    if guest is None:
        return f"Nova does not have {loser.uuid} on this host. If nobody needs that domain, run {undefine}."
    return f"The server {loser.uuid} needs another device. {reallocate(host, guest.server)}"
