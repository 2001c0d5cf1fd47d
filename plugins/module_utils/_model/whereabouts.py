"""Where a host's quarantined cards are now. Firmware renumbers buses, and people move cards to other slots.

Where the facts leave a doubt, every card that could be the quarantined one is kept out.
"""

from __future__ import annotations

import re
from collections import Counter
from collections.abc import Iterable, Sequence
from dataclasses import replace

from .address import bus_of
from .hardware import Card, HostFacts
from .quarantine import Peer, Quarantined


def identified(record: Quarantined, facts: HostFacts) -> Quarantined:
    """The record with all that tells the card at its address from the host's other cards."""
    card, saved = facts.card(record.address), facts.saved(record.address)
    pci_id = card.pci_id if card else saved.pci_id if saved else None
    others = (other for other in facts.cards if other.pci_id == pci_id and other is not card)
    peers = tuple(Peer(other.address, other.serial) for other in others)
    return replace(record, pci_id=pci_id, serial=card.serial if card else None, peers=peers)


def quarantined_cards(facts: HostFacts) -> dict[str, Quarantined]:
    """By their present addresses. A missing card keeps its address, unless another GPU has taken that."""
    return {record.address: record for record, applies in _traced(facts) if applies}


def outdated_records(facts: HostFacts) -> tuple[Quarantined, ...]:
    """What the host's file should say in place of what it says, each with `moved_from`."""
    return tuple(record for record, _ in _traced(facts) if record not in facts.quarantine)


def _traced(facts: HostFacts) -> Iterable[tuple[Quarantined, bool]]:
    """The records as they should be, and whether each is about what is at its address."""
    for stored in facts.quarantine:
        record = stored if stored.pci_id else _completed(stored, facts)
        places = _places(record, [card for card in facts.cards if card.pci_id == record.pci_id])
        if record.pci_id is None or places == [record.address] or not (places or facts.card(record.address)):
            yield stored, True
        elif not places:
            # The saved layout is about to forget the card, so a record that relies on it must be completed.
            yield (stored if stored.pci_id else replace(record, moved_from=record.address)), False
        else:
            yield from ((identified(_moved(record, place, len(places) == 1), facts), True) for place in places)


def _completed(record: Quarantined, facts: HostFacts) -> Quarantined:
    """Release 0.2.0 recorded no ids. The saved layout or the card's former device_spec may have them."""
    saved = facts.saved(record.address)
    if saved and saved.pci_id and facts.saved_layout:
        others = (each for each in facts.saved_layout.cards if each.pci_id == saved.pci_id and each is not saved)
        return replace(record, pci_id=saved.pci_id, peers=tuple(Peer(each.address) for each in others))
    spec = next((offer.device_spec for offer in record.offers if offer.address == record.address), None) or {}
    pci_id = f"{spec.get('vendor_id')}:{spec.get('product_id')}".lower()
    return replace(record, pci_id=pci_id) if re.fullmatch(r"[0-9a-f]{4}:[0-9a-f]{4}", pci_id) else record


def _places(record: Quarantined, cards: Sequence[Card]) -> list[str]:
    """Which of these cards, all with its ids, could be the recorded one or its replacement."""
    then = {record.address: record.serial, **{peer.address: peer.serial for peer in record.peers}}
    now = {card.address: card.serial for card in cards}
    known = _unique(then.values()) & _unique(now.values())
    if record.serial in known:
        return [address for address, serial in now.items() if serial == record.serial]
    before, after = (
        _in_bus_order(address for address, serial in serials.items() if serial not in known) for serials in (then, now)
    )
    gone, new = [each for each in before if each not in after], [each for each in after if each not in before]
    stayed = [record.address] if record.address in after else []
    if not (gone and new):
        return stayed
    # Either the buses were renumbered, which keeps the cards' order, or only the cards at `gone` have moved.
    places = {*_by_order(record.address, before, after), *(stayed or _by_order(record.address, gone, new))}
    return _in_bus_order(places)


def _in_bus_order(addresses: Iterable[str]) -> list[str]:
    return sorted(addresses, key=lambda address: (len(address), address))


def _unique(serials: Iterable[str | None]) -> set[str]:
    """Some models give every card the same number."""
    return {serial for serial, count in Counter(serials).items() if serial and count == 1}


def _by_order(address: str, before: Sequence[str], after: Sequence[str]) -> Sequence[str]:
    """The places that its rank allows, with cards added or removed on either side of it."""
    rank, added = before.index(address), len(after) - len(before)
    return after[max(rank + min(added, 0), 0) : rank + max(added, 0) + 1]


def _moved(record: Quarantined, address: str, is_certain: bool) -> Quarantined:
    old = record.address
    if address == old:
        return replace(record, moved_from=old)

    def readdressed(text: str) -> str:
        """VFs are on their card's bus. Providers' names have addresses in upper case, or with underscores."""
        for before, after in ((old, address), (f"{bus_of(old)}:", f"{bus_of(address)}:")):
            for spelt in (str, str.upper, lambda each: re.sub(r"[:.]", "_", each)):
                if spelt(before) in text:
                    return text.replace(spelt(before), spelt(after))
        return text

    offers = tuple(
        replace(
            offer,
            address=readdressed(offer.address),
            device_spec=offer.device_spec and {**offer.device_spec, "address": readdressed(offer.address)},
        )
        for offer in record.offers
    )
    providers = tuple(replace(provider, name=readdressed(provider.name)) for provider in record.providers)
    reason = f"it {'is' if is_certain else 'may be'} the card that was at {old}, where {record.reason}"
    return replace(record, address=address, reason=reason, offers=offers, providers=providers, moved_from=old)
