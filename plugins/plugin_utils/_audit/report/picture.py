"""A host's cards as rows of slices."""

from __future__ import annotations

import contextlib
from collections import Counter
from collections.abc import Collection
from dataclasses import dataclass
from enum import Enum

from ....module_utils._model.hardware import Card
from ....module_utils._model.profiles import short_name
from ..._fleet.capacity.cards import Supply
from ..._fleet.compute_host import ComputeHost
from ..._fleet.unknown import Unknown
from ..._nova.names import AttachmentType
from ..phrases import model_name, some

_MOST_DRAWN = 64


class State(Enum):
    USED = "used"
    FREE = "free"
    WITHHELD = "withheld"  # it would work, but Placement does not offer it
    PHANTOM = "phantom"  # it is offered, and would not work
    DEAD = "dead"


@dataclass(frozen=True)
class CardPicture:
    address: str
    model: str
    use: str
    counts: Counter[State]
    guests: list[str]  # one for each used slice, as far as the domains tell

    @property
    def slices(self) -> list[tuple[str, str]]:
        """The state and the label of each. Phantoms are drawn as one, since they have no size."""
        labels = {
            State.USED: [*self.guests, *["in use"] * _MOST_DRAWN],
            State.DEAD: [f"dead, under {some(self.guests)}" if self.guests else "dead"],
        }
        return [
            (state.value, labels[state][index] if state in labels else state.value)
            for state in State
            if state is not State.PHANTOM
            for index in range(min(self.counts[state], _MOST_DRAWN))
        ]

    @property
    def is_small(self) -> bool:
        return self.counts.total() <= 1

    @property
    def phantoms(self) -> int:
        return self.counts[State.PHANTOM]


def card_pictures(host: ComputeHost, blocked: Collection[str] = ()) -> list[CardPicture]:
    """`blocked` names the cards on which no guest starts."""
    supplies = host.supplies if host.has_settings else []
    guests: dict[str, list[str]] = {}
    with contextlib.suppress(Unknown):
        for domain in host.domains:
            for device in (*domain.pci_devices, *domain.mdevs):
                if card := host.card_at(host.mdevs[device].parent if device in host.mdevs else device):
                    guests.setdefault(card.address, []).append(host.name_of(domain))
    pictures = [
        _picture(host, card, [each for each in supplies if each.card is card], guests.get(card.address, []))
        for card in host.facts.cards
    ]
    for picture in (picture for picture in pictures if picture.address in blocked):
        picture.counts[State.PHANTOM] += picture.counts.pop(State.FREE, 0)
    gone = (supply for supply in supplies if supply.card is None)
    return pictures + [CardPicture(each.address, "missing", each.resource_class, _counts(each), []) for each in gone]


def _picture(host: ComputeHost, card: Card, supplies: list[Supply], guests: list[str]) -> CardPicture:
    counts = sum(map(_counts, supplies), Counter[State]())
    counts[State.USED] = max(counts[State.USED], len(guests))
    if card.dead:
        counts = Counter({State.DEAD: 1})
    type_ids = [*(offer.mdev_type for each in supplies for offer in each.offers), *(each.type for each in card.vgpus)]
    kinds = [short_name(kind) for name in dict.fromkeys(type_ids) if (kind := host.vgpu_type(card, name))]
    offered = [offer.address for each in supplies if each.attachment is AttachmentType.PCI for offer in each.offers]
    plain = "" if card.address in offered else "VFs" if offered else "not offered" if host.has_settings else ""
    return CardPicture(card.address, model_name(card), ", ".join(kinds) or plain, counts, guests)


def _counts(supply: Supply) -> Counter[State]:
    untracked = len(supply.offers) if supply.attachment is AttachmentType.PCI else 0
    offered = untracked if supply.advertised is None else supply.advertised
    return Counter(
        {
            State.USED: supply.used,
            State.FREE: supply.free,
            State.WITHHELD: max(supply.deliverable - supply.used - supply.free, 0),
            State.PHANTOM: max(offered - max(supply.deliverable, supply.used), 0),
        }
    )
