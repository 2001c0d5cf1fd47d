"""Every finding that the audit knows. `make docs` writes docs/reference/findings.md from it."""

from .entries import boards, flavors, guests, health, hosts, locality, placement, settings, sharing
from .entries.entry import Topic

# From the card up to the guest, which is the order of a report.
SECTIONS = {
    "Hosts and cards": hosts.ENTRIES,
    "Card health": health.ENTRIES,
    "Nova's settings": settings.ENTRIES,
    "Placement": placement.ENTRIES,
    "Flavors": flavors.ENTRIES,
    "Isolation and quotas": sharing.ENTRIES,
    "NVLink": boards.ENTRIES,
    "Locality": locality.ENTRIES,
    "Guests": guests.ENTRIES,
}
CATALOGUE = {finding_id: entry for entries in SECTIONS.values() for finding_id, entry in entries.items()}
INSIDE_GUESTS = {name for name, entry in CATALOGUE.items() if entry.topic is Topic.INSIDE_GUEST}
