"""A card that is kept out of scheduling, with what it takes to offer it again where no pool describes it."""

from __future__ import annotations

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
class Quarantined:
    address: str
    reason: str
    offers: tuple[FormerOffer, ...] = ()
    providers: tuple[FormerProvider, ...] = ()
    pools: tuple[str, ...] = ()  # where it had any, they decide how it returns


@dataclass(frozen=True)
class QuarantineFile:
    cards: tuple[Quarantined, ...] = ()
    format: int = QUARANTINE_FORMAT
