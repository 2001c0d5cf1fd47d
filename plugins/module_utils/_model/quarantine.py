"""A card that is kept out of scheduling, with what it takes to offer it again where no pool describes it."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any, Optional

QUARANTINE_FORMAT = 1


@dataclass(frozen=True)
class FormerOffer:
    address: str
    resource_class: str
    mdev_type: Optional[str] = None
    device_spec: Optional[dict[str, Any]] = None
    max_instances: Optional[int] = None  # of its type on the whole host


@dataclass(frozen=True)
class FormerProvider:
    name: str
    totals: dict[str, int]
    traits: tuple[str, ...] = ()  # those that Nova would not set again


@dataclass(frozen=True)
class Peer:
    """Another card of the host with the same ids."""

    address: str
    serial: Optional[str] = None


@dataclass(frozen=True)
class Quarantined:
    address: str
    reason: str
    offers: tuple[FormerOffer, ...] = ()
    providers: tuple[FormerProvider, ...] = ()
    pools: tuple[str, ...] = ()  # where it had any, they decide how it returns
    # What tells it from other cards, as of the time when `address` was recorded.
    pci_id: Optional[str] = None
    serial: Optional[str] = None
    peers: tuple[Peer, ...] = ()
    moved_from: Optional[str] = None  # the address in the record that this one has replaced

    def replaces(self, other: Quarantined) -> bool:
        return self.moved_from == other.address and other.pci_id in (None, self.pci_id)


def with_records(stored: Sequence[Quarantined], added: Sequence[Quarantined]) -> tuple[Quarantined, ...]:
    """A card that has a record keeps it, unless the card has moved."""
    added = [record for record in added if record not in stored]
    kept = [old for old in stored if not any(record.replaces(old) for record in added)]
    cards = {(old.address, old.pci_id, old.serial) for old in kept}
    return (*kept, *(record for record in added if (record.address, record.pci_id, record.serial) not in cards))


@dataclass(frozen=True)
class QuarantineFile:
    cards: tuple[Quarantined, ...] = ()
    format: int = QUARANTINE_FORMAT
