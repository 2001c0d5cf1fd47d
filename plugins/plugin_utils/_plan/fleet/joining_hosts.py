"""Hosts that join a pool under --limit. Placement does not show which profile the pool has on the other hosts."""

from __future__ import annotations

from collections.abc import Iterator

from ....module_utils._model.cloud import Provider
from ....module_utils._model.errors import GpuError
from ..._fleet.servers import Owner
from ..._nova.names import VGPU, AttachmentType
from ..host.shares import PoolShare
from .scope import FleetPool, PlanScope


def check_joining_hosts(scope: PlanScope) -> Iterator[str]:
    """Raises where the profile is known to differ, and yields a warning where it cannot be compared."""
    for entry in scope.pools:
        share = entry.shares[0] if entry.shares else None
        if share is None or share.kind is None:
            continue
        providers, owner = _providers_elsewhere(scope, share), _first_owner(scope, entry, share)
        if not (providers and owner) or _has_the_pool_already(scope, entry):
            continue
        totals = {provider.inventories[share.resource_class].total for provider in providers}
        if share.attachment is AttachmentType.MDEV and totals.isdisjoint(each.per_function for each in entry.shares):
            raise GpuError(
                f"pool {entry.pool.name} would be {entry.pool.profile} here, and {providers[0].name} offers another "
                f"profile in that pool, so {owner.description} could get either when it moves. "
                "Run on all hosts, or use a new pool."
            )
        yield (
            f"This run cannot see whether pool {entry.pool.name} is {entry.pool.profile} at {providers[0].name} too, "
            "from where servers can move here. To have that checked, add a host that has the pool to --limit."
        )


def _providers_elsewhere(scope: PlanScope, share: PoolShare) -> list[Provider]:
    providers = (each for each in scope.other_providers if share.resource_class in each.inventories)
    return [each for each in providers if share.resource_class != VGPU or share.pool.own_name in each.traits]


def _first_owner(scope: PlanScope, entry: FleetPool, share: PoolShare) -> Owner | None:
    for request, owners in scope.owners.items():
        if request.resource_class == share.resource_class or request.alias == entry.pool.alias:
            return owners[0]
    return None


def _has_the_pool_already(scope: PlanScope, entry: FleetPool) -> bool:
    layouts = (host.now.facts.saved_layout for host in scope.hosts)
    return any(entry.pool.name in card.pools for layout in layouts if layout for card in layout.cards)
