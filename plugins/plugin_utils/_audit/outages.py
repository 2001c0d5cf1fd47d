"""The dead and quarantined cards that a flavor or an alias is short of, so that neither is blamed for them."""

from __future__ import annotations

from ...module_utils._model.hardware import Card
from ...module_utils._model.whereabouts import quarantined_cards
from .._fleet.capacity.flavors import sources
from .._fleet.compute_host import ComputeHost
from .._fleet.fleet import Fleet
from .._fleet.gpu_request import GpuRequest
from .._nova.aliases import alias_class, alias_pci_id
from .phrases import some


def outage_fix(fleet: Fleet, want: GpuRequest) -> str | None:
    if any(_misses_a_working_card(host, want) for host in fleet.seen_computes):
        return None
    for host in fleet.seen_computes:
        if cards := _cards_lacking(host, want):
            return f"Mend or replace what is dead or quarantined on {host.name}: {some(cards)}."
    return None


def _misses_a_working_card(host: ComputeHost, want: GpuRequest) -> bool:
    """Then the want has a fault of its own, such as a wrong device_type."""
    working = (card for card in host.facts.cards if not host.is_dead_or_quarantined(card))
    offered = (card for card in working if host.offers_on(card, want.attachment))
    return not sources(host, want) and any(is_meant_for(host, card, want) for card in offered)


def _cards_lacking(host: ComputeHost, want: GpuRequest) -> list[str]:
    """Where other cards still serve the want, only if these would make up its count."""
    serving = {each.supply.card: each.deliverable for each in sources(host, want) if each.supply.card}
    out = [card for card in host.facts.cards if host.is_dead_or_quarantined(card) and card not in serving]
    if not serving:
        return [card.address for card in out if is_meant_for(host, card, want)]
    sizes = {card.pci_id: count for card, count in serving.items()}
    alike = {card.address: sizes[card.pci_id] for card in out if card.pci_id in sizes}
    return list(alike) if 0 < want.count - sum(serving.values()) <= sum(alike.values()) else []


def is_meant_for(host: ComputeHost, card: Card, want: GpuRequest) -> bool:
    """By its ids, or by a class that it has, had before its quarantine, or gets from its pools."""
    classes = {supply.resource_class for supply in host.supplies if supply.card is card}
    pools = {name for saved in host.saved_cards if saved.address == card.address for name in saved.pools}
    if record := quarantined_cards(host.facts).get(card.address):
        classes.update(offer.resource_class for offer in record.offers)
    classes.update(pool.resource_class for pool in host.pools if pool.name in pools)
    if saved_card := host.facts.saved(card.address):
        classes.update(saved_card.kept_classes.values())
    if not want.aliases:
        return want.name in classes
    return any(
        alias_class(alias) in classes if alias.get("resource_class") else alias_pci_id(alias) == card.pci_id
        for alias in want.aliases
    )
