"""What must stop being offered before a host's cards change, and whether a guest stands in the way."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import dataclass, field, replace

from ...module_utils._host.guard import objection_to_taking
from ...module_utils._host.reconcile import known_mdevs
from ...module_utils._model.cloud import Provider
from ...module_utils._model.errors import GpuError
from ...module_utils._model.hardware import HostFacts
from ...module_utils._model.wording import listing
from .._nova.names import Route, provider_device
from .._nova.offers import Offer
from .cards import CardPlan
from .standing import Standing


@dataclass
class Withdrawal:
    offers: list[Offer] = field(default_factory=list)  # to take out of Nova's settings
    providers: list[Provider] = field(default_factory=list)  # to fence, and then to delete
    untouched: list[Offer] = field(default_factory=list)  # not in the plan, and left as they are
    warnings: list[str] = field(default_factory=list)


def owner_of(facts: HostFacts, address: str, cards: Sequence[CardPlan]) -> CardPlan | None:
    """The planned card that has this PF or VF. Its audio and USB functions are not the pool's to offer."""
    exists = any(function.address == address for function in facts.functions)
    pf = (facts.function(address).physfn or address) if exists else address
    # VFs that are off would be on the bus of their PF.
    candidates = (pf,) if exists else (pf, f"{address[:-4]}00.0")
    return next((card for each in candidates for card in cards if card.layout.address == each), None)


def plan_withdrawal(now: Standing, cards: Sequence[CardPlan]) -> Withdrawal:
    wanted = {(offer.route, offer.address): offer for card in cards for share in card.shares for offer in share.offers}
    result = Withdrawal()
    for offer in now.offers:
        card = owner_of(now.facts, offer.address, cards)
        if card and not _carries_on(offer, wanted.get((offer.route, offer.address)), now.reports_pci):
            removable = _may_withdraw(now, card, offer.route, offer.address, offer.resource_class, result)
            (result.offers if removable else result.untouched).append(offer)
    # A PCI provider stands for a PF and all its VFs.
    withdrawn = {(offer.route, _provider_address(now.facts, offer)) for offer in result.offers}
    classes = {(offer.route, _provider_address(now.facts, offer)): offer.resource_class for offer in wanted.values()}
    for provider in now.providers:
        device = provider_device(provider)
        card = owner_of(now.facts, device[1], cards) if device else None
        if not device or not card:
            continue
        current = device in classes and set(provider.inventories) <= {classes[device]} and device not in withdrawn
        if not current and _may_withdraw(now, card, *device, next(iter(provider.inventories), ""), result):
            result.providers.append(provider)
    return result


def _provider_address(facts: HostFacts, offer: Offer) -> str:
    card = facts.card_of(offer.address)
    return card.address if card and offer.route is Route.PCI else offer.address


def _carries_on(offer: Offer, wanted: Offer | None, reports_pci: bool) -> bool:
    if wanted is None or offer.mdev_type != wanted.mdev_type:
        return False
    return offer.resource_class == wanted.resource_class or (offer.route is Route.PCI and not reports_pci)


def _may_withdraw(
    now: Standing, card: CardPlan, route: Route, address: str, old_class: str, result: Withdrawal
) -> bool:
    """A guest on a living card is a refusal. On a dead one it must not hold up the host's other cards."""
    if card.provisional and route is Route.MDEV:
        return False
    objection = _objection(now, card, route, address)
    if objection and not card.trouble:
        new_classes = [
            share.resource_class for share in card.shares if share.route is route and address in share.functions
        ]
        renamed = new_classes and new_classes[0] != old_class
        advice = f" If only the class differs, keep it with `resource_class: {old_class}`." if renamed else ""
        raise GpuError(f"cannot withdraw {address} ({old_class}) from Nova: {objection}{advice}")
    if (
        objection
        and (warning := f"{address} is still offered, although {card.trouble}: {objection}") not in result.warnings
    ):
        result.warnings.append(warning)
    return not objection


def _objection(now: Standing, plan: CardPlan, route: Route, address: str) -> str | None:
    card = now.facts.card(plan.layout.address)
    mdevs = known_mdevs(now.facts, card) if card else plan.layout.mdevs
    devices = [mdev.uuid for mdev in mdevs if mdev.parent == address] if route is Route.MDEV else [address]
    provider = now.provider(route, address)
    # Only guests count: a process that has the card open is no reason to keep offering it.
    by_libvirt = objection_to_taking(replace(now.facts, processes=()), *devices)
    if not by_libvirt and provider and provider.consumers:
        guests = {domain.uuid: str(domain) for domain in now.facts.libvirt.domains}
        holders = listing(guests.get(consumer, f"server or migration {consumer}") for consumer in provider.consumers)
        return f"Placement has allocated it to {holders}. Delete or move that first."
    return by_libvirt
