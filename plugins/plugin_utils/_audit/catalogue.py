"""Every finding that the audit knows. docs/findings.md explains each."""

from __future__ import annotations

from dataclasses import dataclass
from enum import Enum, auto

from .findings import ERROR, WARNING, Severity


class Topic(Enum):
    """What a finding is about."""

    HOST = auto()  # or one of its cards, settings or providers
    ALIAS = auto()
    FILTER = auto()
    FLAVOR = auto()
    ALLOCATION = auto()
    SERVER = auto()
    DOMAIN = auto()
    INSIDE_GUEST = auto()  # only verify looks there


@dataclass(frozen=True)
class Entry:
    severity: Severity  # unless the rule says otherwise
    topic: Topic
    # Provisioning leaves a dead card out with a warning, and never touches a guest.
    fails_provision: bool = True


# From the card up to the guest, which is the order of a report.
CATALOGUE = {
    "host-unreachable": Entry(ERROR, Topic.HOST),
    "host-drained": Entry(WARNING, Topic.HOST, fails_provision=False),
    "card-dead": Entry(ERROR, Topic.HOST, fails_provision=False),
    "card-quarantined": Entry(WARNING, Topic.HOST, fails_provision=False),
    "iommu-off": Entry(ERROR, Topic.HOST),
    "iommu-group-not-viable": Entry(ERROR, Topic.HOST),
    "card-holds-console": Entry(ERROR, Topic.HOST),
    "card-driver-wrong": Entry(ERROR, Topic.HOST),
    "card-mig-mode-on": Entry(WARNING, Topic.HOST),
    "layout-drift": Entry(WARNING, Topic.HOST),
    "layout-not-persistent": Entry(WARNING, Topic.HOST),
    "restore-failed": Entry(ERROR, Topic.HOST),
    "mdev-missing": Entry(ERROR, Topic.HOST),
    "mdev-stranded": Entry(WARNING, Topic.HOST),
    "config-unknown-option": Entry(WARNING, Topic.HOST),
    "config-invalid": Entry(ERROR, Topic.HOST),
    "config-ignored": Entry(WARNING, Topic.HOST),
    "config-pending": Entry(WARNING, Topic.HOST),
    "config-too-wide": Entry(WARNING, Topic.HOST),
    "device-missing": Entry(ERROR, Topic.HOST),
    "mechanism-mismatch": Entry(ERROR, Topic.HOST),
    "device-offered-twice": Entry(ERROR, Topic.HOST),
    "alias-undefined": Entry(ERROR, Topic.ALIAS),
    "alias-differs": Entry(WARNING, Topic.ALIAS),
    "alias-matches-nothing": Entry(ERROR, Topic.ALIAS),
    "alias-not-enforced": Entry(ERROR, Topic.ALIAS),
    "filter-missing": Entry(ERROR, Topic.FILTER),
    "nova-known-bug": Entry(WARNING, Topic.HOST),
    "capacity-overstated": Entry(ERROR, Topic.HOST),
    "capacity-understated": Entry(WARNING, Topic.HOST),
    "capacity-stranded": Entry(WARNING, Topic.HOST),
    "provider-stale": Entry(ERROR, Topic.HOST),
    "allocation-orphaned": Entry(WARNING, Topic.ALLOCATION, fails_provision=False),
    "allocation-mismatch": Entry(ERROR, Topic.ALLOCATION, fails_provision=False),
    "flavor-double-request": Entry(ERROR, Topic.FLAVOR),
    "flavor-unschedulable": Entry(ERROR, Topic.FLAVOR),
    "flavor-address-space": Entry(ERROR, Topic.FLAVOR),
    "flavor-stalls-placement": Entry(WARNING, Topic.FLAVOR),
    "server-stranded": Entry(ERROR, Topic.SERVER, fails_provision=False),
    "device-double-booked": Entry(ERROR, Topic.HOST, fails_provision=False),
    "guest-count-mismatch": Entry(ERROR, Topic.DOMAIN, fails_provision=False),
    "guest-profile-mismatch": Entry(ERROR, Topic.DOMAIN, fails_provision=False),
    "guest-cannot-see-gpu": Entry(ERROR, Topic.INSIDE_GUEST, fails_provision=False),
    "guest-driver-missing": Entry(WARNING, Topic.INSIDE_GUEST, fails_provision=False),
    "guest-unlicensed": Entry(WARNING, Topic.INSIDE_GUEST, fails_provision=False),
}
INSIDE_GUESTS = {name for name, entry in CATALOGUE.items() if entry.topic is Topic.INSIDE_GUEST}
