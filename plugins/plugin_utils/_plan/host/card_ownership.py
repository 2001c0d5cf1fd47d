"""Which of the planned cards a function or a line of Nova's settings belongs to.

A card is known by its ids as well as its address, because a disk or a NIC can take the address of a pulled GPU.
"""

from __future__ import annotations

from collections.abc import Sequence

from ....module_utils._model.hardware import HostFacts
from ..._config.pools import CLASS_PREFIX
from ..._nova.device_spec import DeviceSpec
from ..._nova.names import AttachmentType
from ..._nova.offers import Offer
from .shares import CardPlan


def owner_of(facts: HostFacts, address: str, cards: Sequence[CardPlan]) -> CardPlan | None:
    """The planned card that has this PF or VF. Its audio and USB functions are not the pool's to offer."""
    card = card_planned_at(facts, address, cards)
    return None if card is None or _is_replaced(facts, card) else card


def owner_of_offer(facts: HostFacts, offer: Offer, cards: Sequence[CardPlan]) -> CardPlan | None:
    if offer.attachment is AttachmentType.PCI:
        if offer.spec and offer.address not in facts.functions_by_address:
            return owner_of_idle_spec(facts, offer.spec, cards)
        return owner_of(facts, offer.address, cards)
    card = card_planned_at(facts, offer.address, cards)
    successor = facts.card(card.layout.address) if card and _is_replaced(facts, card) else None
    if successor and any(kind.id == offer.mdev_type for kind in successor.vgpu_types):
        return None
    return card


def owner_of_idle_spec(facts: HostFacts, spec: DeviceSpec, cards: Sequence[CardPlan]) -> CardPlan | None:
    """The card that a device_spec was written for, where it names an address and matches no device there."""
    card = card_planned_at(facts, spec.address, cards) if spec.address else None
    if card is None:
        return None
    if str(spec.tags.get("resource_class", "")).startswith(CLASS_PREFIX):
        return card
    if spec.vendor_id is None:
        return None if _is_replaced(facts, card) else card
    return card if card.layout.pci_id is None or card.layout.pci_id.startswith(spec.vendor_id) else None


def card_planned_at(facts: HostFacts, address: str, cards: Sequence[CardPlan]) -> CardPlan | None:
    """By the address alone, whatever device is there now."""
    # A quarantined card that is missing is planned, although the host knows it neither as a function nor as saved.
    candidates = (address, facts.pf_of(address))
    return next((card for each in candidates for card in cards if card.layout.address == each), None)


def _is_replaced(facts: HostFacts, card: CardPlan) -> bool:
    function = facts.functions_by_address.get(card.layout.address)
    if function is None:
        return False
    if card.layout.pci_id is None:
        return facts.card(function.address) is None
    return function.pci_id != card.layout.pci_id
