"""What the rules of the audit yield, and what a report holds."""

from __future__ import annotations

from dataclasses import dataclass
from enum import Enum


class Severity(Enum):
    ERROR = "error"  # a boot fails, or a guest has the wrong thing, today
    WARNING = "warning"  # it will go wrong later, or capacity is wasted


ERROR, WARNING = Severity.ERROR, Severity.WARNING


@dataclass(frozen=True)
class Problem:
    """What a rule yields. The judge adds the id, and whatever is left out here."""

    subject: str
    cause: str
    fix: str
    severity: Severity | None = None
    host: str | None = None
    cards: tuple[str, ...] = ()  # the addresses of the cards that it concerns
    devices: tuple[str, ...] = ()  # the addresses, mdev UUIDs or providers' names that it lists
    fails_provision: bool = True  # False where its cure is one that operators apply after provisioning


@dataclass(frozen=True)
class Finding:
    id: str
    severity: Severity
    host: str | None  # None where it concerns the whole cloud
    subject: str
    cause: str
    fix: str
    cards: tuple[str, ...] = ()
    devices: tuple[str, ...] = ()
    fails_provision: bool = True  # as an error that concerns a pool


@dataclass(frozen=True)
class Skipped:
    check: str
    reason: str
    hosts: tuple[str, ...] = ()
