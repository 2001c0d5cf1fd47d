"""What must stop being offered before a host's cards change, and whether a guest stands in the way."""

from __future__ import annotations

from collections.abc import Collection, Sequence
from dataclasses import dataclass, field, replace

from ....module_utils._cards.guard import objection_to_taking, takes_away
from ....module_utils._cards.reconcile import Work, known_mdevs
from ....module_utils._model.cloud import Provider
from ....module_utils._model.errors import GpuError
from ....module_utils._model.hardware import HostFacts
from ....module_utils._model.wording import listing
from ..._nova.names import AttachmentType, provider_device
from ..._nova.offers import Offer
from .card_ownership import card_planned_at, owner_of, owner_of_offer
from .current_state import CurrentState
from .shares import BlockedReason, CardPlan


@dataclass
class Withdrawal:
    offers: list[Offer] = field(default_factory=list)  # to take out of Nova's settings
    devices: list[str] = field(default_factory=list)  # what guests can get through those
    providers: list[Provider] = field(default_factory=list)  # to delete
    fenced: list[Provider] = field(default_factory=list)  # those of them to fence first
    untouched: list[Offer] = field(default_factory=list)  # not in the plan, and left as they are
    draining: list[Provider] = field(default_factory=list)  # to fence around their guests
    unfenced: list[Provider] = field(default_factory=list)  # whose fence only makes boots fail, and is to be lifted
    warnings: list[str] = field(default_factory=list)


@dataclass
class _Unit:
    """What one provider stands for: an mdev parent, or a PF with its VFs. It is withdrawn whole, or not at all."""

    attachment: AttachmentType
    address: str
    card: CardPlan
    offers: list[Offer] = field(default_factory=list)
    provider: Provider | None = None

    @property
    def resource_class(self) -> str:
        reported = self.provider.inventories if self.provider else {}
        return next(iter([*(offer.resource_class for offer in self.offers), *reported]), "no class")

    @property
    def planned_class(self) -> str | None:
        shares = (
            share for share in self.card.shares if share.attachment is self.attachment and self.address in share.totals
        )
        return next((share.resource_class for share in shares), None)


def plan_withdrawal(
    now: CurrentState, cards: Sequence[CardPlan], work: Work, changing: Collection[str] = ()
) -> Withdrawal:
    """`changing` has the GPUs whose NVLink partitions change."""
    facts, result = now.facts, Withdrawal()
    taken = {
        device
        for card in facts.cards
        for step in work.steps.get(card.address, ())
        for device in takes_away(facts, card, step)
    }
    taken.update(changing)
    for unit in _units(now, cards):
        disturbed = bool(taken) and any(taken.intersection(_devices(facts, unit, offer)) for offer in unit.offers)
        if unit.card.blocked is BlockedReason.HELD:
            _drain(now, unit, result)
        elif not disturbed and _waits_for_probe(unit):
            result.untouched += unit.offers
        elif disturbed or not _carries_on(unit, now.reports_pci):
            _withdraw(now, unit, result)
    return result


def _units(now: CurrentState, cards: Sequence[CardPlan]) -> list[_Unit]:
    units: dict[tuple[AttachmentType, str], _Unit] = {}

    def unit_of(attachment: AttachmentType, address: str, card: CardPlan) -> _Unit:
        key = (attachment, card.layout.address if attachment is AttachmentType.PCI else address)
        return units.setdefault(key, _Unit(*key, card))

    for offer in now.offers:
        if card := owner_of_offer(now.facts, offer, cards):
            unit_of(offer.attachment, offer.address, card).offers.append(offer)
    for provider in now.providers:
        if (device := provider_device(provider)) and (card := _owner_of_provider(now, *device, cards)):
            unit_of(*device, card).provider = provider
    return list(units.values())


def _owner_of_provider(
    now: CurrentState, attachment: AttachmentType, address: str, cards: Sequence[CardPlan]
) -> CardPlan | None:
    """Nova leaves the providers of mdevs behind, also when another device takes their card's address."""
    if attachment is AttachmentType.PCI:
        return owner_of(now.facts, address, cards)
    offers = [offer for offer in now.offers_at(address) if offer.attachment is AttachmentType.MDEV]
    return owner_of_offer(now.facts, offers[0], cards) if offers else card_planned_at(now.facts, address, cards)


def _waits_for_probe(unit: _Unit) -> bool:
    """Whether it may turn out to be as planned. A card that is passed through whole cannot."""
    whole = unit.attachment is AttachmentType.PCI and any(offer.address == unit.address for offer in unit.offers)
    return unit.card.provisional and not whole


def _keeps_its_functions(unit: _Unit) -> bool:
    planned = {(offer.address, offer.mdev_type) for share in unit.card.shares for offer in share.offers}
    return all((offer.address, offer.mdev_type) in planned for offer in unit.offers)


def _carries_on(unit: _Unit, reports_pci: bool) -> bool:
    classes = set(unit.provider.inventories if unit.provider else ())
    # Until Nova reports PCI devices, their class means nothing.
    if unit.attachment is AttachmentType.MDEV or reports_pci:
        classes |= {offer.resource_class for offer in unit.offers}
    return unit.planned_class is not None and _keeps_its_functions(unit) and classes <= {unit.planned_class}


def _withdraw(now: CurrentState, unit: _Unit, result: Withdrawal) -> None:
    """A guest on a living card is a refusal. On a dead one it must not hold up the host's other cards."""
    objection = _objection(now, unit)
    if not objection:
        result.offers += unit.offers
        result.devices += [device for offer in unit.offers for device in _devices(now.facts, unit, offer)]
        if unit.provider:
            result.providers.append(unit.provider)
            if now.can_fence(unit.provider):
                result.fenced.append(unit.provider)
    elif unit.card.trouble:
        _drain(now, unit, result)
        state = "takes no new guest" if unit.provider and now.can_fence(unit.provider) else "is still offered"
        result.warnings.append(f"{unit.address} is out of service and {state}, but Nova must keep it: {objection}")
    else:
        renamed = _keeps_its_functions(unit) and unit.planned_class not in (None, unit.resource_class)
        advice = f" If only the class differs, keep it with `resource_class: {unit.resource_class}`." if renamed else ""
        raise GpuError(
            f"Cannot withdraw {unit.address} ({unit.resource_class}) from Nova: {objection}{advice}",
            address=unit.address,
        )


def _drain(now: CurrentState, unit: _Unit, result: Withdrawal) -> None:
    result.untouched += unit.offers
    if unit.provider is None:
        return
    if now.can_fence(unit.provider):
        if unit.provider.is_open:
            result.draining.append(unit.provider)
    elif unit.provider.fenced and unit.card.blocked is BlockedReason.HELD:
        result.unfenced.append(unit.provider)


def _devices(facts: HostFacts, unit: _Unit, offer: Offer) -> list[str]:
    """What guests can get through an offer. A type of None stands for any."""
    card = facts.card(unit.card.layout.address)
    if offer.attachment is AttachmentType.PCI:
        return [offer.address]
    mdevs = known_mdevs(facts, card) if card else unit.card.layout.mdevs
    return [mdev.uuid for mdev in mdevs if mdev.parent == offer.address and offer.mdev_type in (mdev.type, None)]


def _objection(now: CurrentState, unit: _Unit) -> str | None:
    # Its reservation is the only record of that, and would go with its provider.
    if not unit.card.trouble and now.awaiting_cleaning(unit.address):
        return "a guest has had it, and it awaits cleaning. Clean it, and run gpufleet.compute.reinstate first."
    offers = unit.offers or [Offer(unit.address, unit.attachment, "")]
    devices = [device for offer in offers for device in _devices(now.facts, unit, offer)]
    # Only guests count: a process that has the card open is no reason to keep offering it.
    by_libvirt = objection_to_taking(replace(now.facts, processes=()), *devices)
    if by_libvirt or not unit.provider or not unit.provider.consumers:
        return by_libvirt
    guests = {domain.uuid: str(domain) for domain in now.facts.libvirt.domains}
    holders = listing(guests.get(each) or now.servers.describe(each) for each in unit.provider.consumers)
    return f"Placement has allocated it to {holders}. Delete or move that first."
