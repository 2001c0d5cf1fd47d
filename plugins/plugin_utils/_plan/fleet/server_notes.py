"""Warnings about what a plan means for existing servers, and about what could not be checked for them."""

from __future__ import annotations

from collections.abc import Iterator, Mapping

from ....module_utils._model.flavor_ids import is_marked
from ....module_utils._model.nova import NovaChange, Service
from ....module_utils._model.wording import listing
from ..._config.pools import CLASS_PREFIX
from ..._fleet.servers import requests_of
from ..._nova.aliases import alias_class
from .aliases import aliases_kept_for_servers
from .hosts import PlannedHosts
from .scope import PlanScope


def server_notes(
    scope: PlanScope, planned: PlannedHosts, changes: Mapping[str, NovaChange], turns_placement_on: bool
) -> Iterator[str]:
    """`changes` are those of the compute hosts, by host."""
    if scope.cloud is None:
        yield _without_cloud(scope, changes)
    kept_classes = planned.kept_classes
    for entry in scope.pools:
        name = entry.pool.name
        if reason := planned.plain_classes.get(name):
            yield (
                f"Pool {name} gets the resource class VGPU, because {reason}. "
                f"Its flavors find its cards by the trait {entry.pool.own_name}."
            )
        elif name in kept_classes and not _is_saved(scope, name):
            yield (
                f"Pool {name} keeps the resource class {kept_classes[name]}, because existing servers ask for it "
                f"whenever they move. Add `resource_class: {kept_classes[name]}` to the pool, so that new hosts get it."
            )
    owner_by_alias = {request.alias: owners[0] for request, owners in reversed(scope.owners.items())}
    for name in aliases_kept_for_servers(scope):
        owner = owner_by_alias[name]
        yield (
            f"The alias {name} stays, because {owner.description} needs it in order to move. "
            "A later run removes it when no server asks for it."
        )
    if turns_placement_on and (names := _aliases_that_may_have_changed(scope)):
        yield (
            f"With PCI in Placement, a server that booted before a pool took over its alias ({listing(names, 'or')}) "
            "can move only after a resize to another flavor. Nova does not show which servers those are."
        )


def _without_cloud(scope: PlanScope, changes: Mapping[str, NovaChange]) -> str:
    text = "gpu_cloud is not set, so Placement and the flavors are skipped."
    hosts = [
        host.survey.name
        for host in scope.hosts
        if host.withdrawal.offers or (host.survey.configs(Service.COMPUTE) and changes[host.survey.name].remove_aliases)
    ]
    text += (
        " The servers could not be checked either: only guests whose domain shows their GPU are protected, and not "
        "those that are offloaded, moving or without a domain."
    )
    if hosts:
        text += f" This run takes devices or aliases away on {listing(hosts[:5])}, which may strand such a server."
    return text


def _is_saved(scope: PlanScope, pool: str) -> bool:
    layouts = (host.now.facts.saved_layout for host in scope.hosts)
    return any(pool in card.kept_classes for layout in layouts if layout for card in layout.cards)


def _aliases_that_may_have_changed(scope: PlanScope) -> list[str]:
    """A pool's own class in an alias may have come after its servers, which then hold an earlier copy."""
    marked = {flavor.name for flavor in (scope.cloud.flavors if scope.cloud else ()) if is_marked(flavor)}
    flavors = (server.flavor for server in scope.servers.by_id.values() if server.flavor.name not in marked)
    names = {request.alias for flavor in flavors for request in requests_of(flavor)}
    return sorted(
        name
        for name in scope.aliases_of_servers.intersection(names)
        if any(alias_class(alias).startswith(CLASS_PREFIX) for alias in scope.servers.aliases.get(name, ()))
    )
