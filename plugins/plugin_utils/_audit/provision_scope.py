"""The findings that `provision` answers for: those about its pools' cards, providers, aliases and flavors."""

from __future__ import annotations

import contextlib
from collections.abc import Collection

from ...module_utils._model.errors import GpuError
from ...module_utils._model.whereabouts import quarantined_cards
from .._config.pools import parse_pools
from .._fleet.fleet import Fleet
from .findings import Finding

# It leaves a dead card out with a warning, and never touches a guest.
_NEVER = ("card-dead", "card-quarantined", "allocation-", "server-", "guest-", "device-double-booked")
_ABOUT_NAMES = ("alias-", "flavor-")


class ProvisionScope:
    def __init__(self, fleet: Fleet, pending: Collection[str]) -> None:
        self._pending = set(pending)
        self._cards: set[tuple[str | None, str]] = set()
        self._names: dict[str, set[str]] = {"alias": set(), "flavor": set()}
        self._short_of_cards: set[str] = set()  # flavors
        for host in (host for host in fleet.seen_computes if host.record.pools):
            saved = host.saved_cards
            living = [each for each in saved if (card := host.facts.card(each.address)) and not card.dead]
            self._cards |= {(host.name, each.address) for each in living}
            served = {name for each in living for name in each.pools}
            out = quarantined_cards(host.facts)
            short = {name for each in saved if each not in living or each.address in out for name in each.pools}
            with contextlib.suppress(GpuError):  # layout-drift reports it
                for pool in (pool for pool in parse_pools(host.record.pools) if pool.name in served):
                    self._names["alias"].add(pool.alias)
                    self._names["flavor"].update(flavor.name for flavor in pool.flavors)
                    self._short_of_cards.update(flavor.name for flavor in pool.flavors if pool.name in short)
        self._uses_aliases = bool(self._names["alias"] & fleet.aliases.keys())

    def __contains__(self, finding: Finding) -> bool:
        if finding.host in self._pending or finding.id.startswith(_NEVER):
            return False
        if finding.id == "flavor-unschedulable" and finding.subject in self._short_of_cards:
            return False
        if finding.id.startswith(_ABOUT_NAMES):
            # They tie hosts together, so any host that waits may be the cause.
            return not self._pending and finding.subject in self._names[finding.id.partition("-")[0]]
        if finding.id == "filter-missing":
            return self._uses_aliases
        return finding.id == "host-unreachable" or any((finding.host, card) in self._cards for card in finding.cards)
