"""A host's plan as a table for the terminal."""

from __future__ import annotations

from collections.abc import Iterator

from ...module_utils._model.hardware import HostFacts
from ...module_utils._model.layout import Use
from ...module_utils._model.profiles import short_name
from .._text import columns
from .host.plan import HostPlan
from .host.shares import CardPlan, PoolShare, ProvisionalShare

_HEADINGS = ("CARD", "MODEL", "POOL", "PROFILE", "FUNCTIONS", "CAPACITY")


def host_table(host: HostPlan) -> list[str]:
    facts = host.now.facts
    planned = {card.layout.address for card in host.cards}
    rows = [row for card in host.cards for row in _rows(facts, card)]
    rows += [
        (card.address, _model(facts, card.address), "-", "-", "left alone", "-")
        for card in facts.cards
        if card.address not in planned
    ]
    lines = columns(_HEADINGS, sorted(rows, key=lambda row: (len(row[0]), row[0])))
    if host.provisional:
        lines.append("Provisional: such a card is prepared first, then probed again. Its settings and flavors follow.")
    return lines


def _rows(facts: HostFacts, card: CardPlan) -> Iterator[tuple[str, ...]]:
    address = card.layout.address
    start = (address, _model(facts, address))
    if card.blocked:
        yield (*start, ", ".join(card.layout.pools) or "-", "-", card.blocked.value, "0")
    elif card.layout.use is Use.RELEASED:
        yield (*start, "-", "-", "released", "0")
    elif card.trouble:
        found = facts.card(address)
        state = "missing" if not found else "dead" if found.dead else "waits for a reset"
        yield (*start, ", ".join(card.layout.pools), "-", state, "0")
    for share in card.shares:
        yield (*start, share.pool.name, _profile(share), _functions(share, address), str(share.capacity))
    for provisional_share in card.provisional_shares:
        yield (
            *start,
            provisional_share.pool.name,
            _profile(provisional_share),
            "provisional",
            str(provisional_share.capacity or "?"),
        )


def _profile(part: PoolShare | ProvisionalShare) -> str:
    return short_name(part.kind) if part.kind else part.pool.profile


def _model(facts: HostFacts, address: str) -> str:
    """pci.ids puts the name that people know in brackets, after the chip's."""
    card = facts.card(address)
    return card.model.rpartition("[")[2].rstrip("]") if card else "?"


def _functions(share: PoolShare, card: str) -> str:
    short = [address.removeprefix(card[:-4]) for address in share.functions]
    return "PF" if share.functions == (card,) else f"VFs {' '.join(short)}"
