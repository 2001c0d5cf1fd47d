"""A pool of the class VGPU is told from others by a trait with its name, so a new name means a new trait."""

from __future__ import annotations

from collections.abc import Iterator

from ....module_utils._model.errors import GpuError
from ..._config.pools import Pool, default_class
from ..._fleet.servers import requests_of
from ..._nova.names import VGPU
from .scope import FleetPool, PlanScope


def refuse_dropping_former_traits(scope: PlanScope) -> None:
    """The providers that exist would keep the former trait, but no card that joins the pool later would get it."""
    for entry in scope.pools:
        for name in _former_names(scope, entry):
            trait = default_class(name)
            if trait not in entry.pool.traits and (asker := next(_asking_for(scope, entry.pool, trait), None)):
                raise GpuError(
                    f"pool {entry.pool.name} takes the place of {name}, and {asker} asks for that pool's trait. "
                    f"Add {trait} to the traits of {entry.pool.name}, so that all its cards have it."
                )


def _former_names(scope: PlanScope, entry: FleetPool) -> list[str]:
    """The pools that had these very vGPUs, and are gone."""
    present = {each.pool.name for each in scope.pools if not each.pool.absent}
    names: set[str] = set()
    for host in scope.hosts:
        for share in entry.shares_by_host.get(host.survey.name, ()):
            saved = host.now.facts.saved(share.card.address)
            if saved and share.resource_class == VGPU and share.offers[0] in host.now.offers_at(share.functions[0]):
                names.update(saved.pools)
    return sorted(names - present)


def _asking_for(scope: PlanScope, pool: Pool, trait: str) -> Iterator[str]:
    for request, owners in scope.owners.items():
        if trait in request.required_traits:
            yield owners[0].description
    listed = {flavor.name for flavor in pool.flavors}
    for flavor in scope.cloud.flavors if scope.cloud else ():
        if flavor.name in listed and any(trait in request.required_traits for request in requests_of(flavor)):
            yield f"the flavor {flavor.name}"
