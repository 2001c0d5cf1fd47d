"""What the audit can say. docs/findings.md explains each id."""

from __future__ import annotations

from dataclasses import dataclass
from enum import Enum


class Severity(Enum):
    ERROR = "error"  # a boot fails, or a guest has the wrong thing, today
    WARNING = "warning"  # it will go wrong later, or capacity is wasted


ERROR, WARNING = Severity.ERROR, Severity.WARNING

# Each id, from the card up to the guest, with its severity unless the rule says otherwise.
CATALOGUE = {
    "host-unreachable": ERROR,
    "card-dead": ERROR,
    "card-quarantined": WARNING,
    "iommu-off": ERROR,
    "iommu-group-not-viable": ERROR,
    "card-holds-console": ERROR,
    "card-driver-wrong": ERROR,
    "card-mig-mode-on": WARNING,
    "layout-drift": WARNING,
    "layout-not-persistent": WARNING,
    "restore-failed": ERROR,
    "mdev-missing": ERROR,
    "mdev-stranded": WARNING,
    "config-unknown-option": WARNING,
    "config-invalid": ERROR,
    "config-ignored": WARNING,
    "config-pending": WARNING,
    "config-too-wide": WARNING,
    "device-missing": ERROR,
    "mechanism-mismatch": ERROR,
    "device-offered-twice": ERROR,
    "alias-undefined": ERROR,
    "alias-differs": WARNING,
    "alias-matches-nothing": ERROR,
    "alias-not-enforced": ERROR,
    "filter-missing": ERROR,
    "nova-known-bug": WARNING,
    "capacity-overstated": ERROR,
    "capacity-understated": WARNING,
    "capacity-stranded": WARNING,
    "provider-stale": ERROR,
    "allocation-orphaned": WARNING,
    "allocation-mismatch": ERROR,
    "flavor-double-request": ERROR,
    "flavor-unschedulable": ERROR,
    "flavor-address-space": ERROR,
    "flavor-stalls-placement": WARNING,
    "server-stranded": ERROR,
    "device-double-booked": ERROR,
    "guest-count-mismatch": ERROR,
    "guest-profile-mismatch": ERROR,
    "guest-cannot-see-gpu": ERROR,
    "guest-driver-missing": WARNING,
    "guest-unlicensed": WARNING,
}
INSIDE_GUESTS = {"guest-cannot-see-gpu", "guest-driver-missing", "guest-unlicensed"}  # only verify checks these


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


@dataclass(frozen=True)
class Skipped:
    check: str
    reason: str
    hosts: tuple[str, ...] = ()
