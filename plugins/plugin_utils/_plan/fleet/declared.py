"""What gpu_pools declares, as against what this run can already make of it."""

from __future__ import annotations

from collections.abc import Iterator
from typing import Any

from ....module_utils._host.models import model_name
from ....module_utils._model.profiles import is_model, names_model
from ..._config.pools import Pool, PoolFlavor
from ..host.matching import is_known_model
from ..host.other_devices import no_gpu
from .flavors import is_settled
from .plan import FleetPlan
from .scope import PlanScope, about


def flavors_to_rehearse(plan: FleetPlan) -> list[dict[str, Any]]:
    """As entries of gpu_flavor. Those of a pool that waits for a host, or for a card's types, are among them."""
    cloud = plan.scope.cloud
    if cloud is None:
        return []
    entries = {
        flavor.name: _as_entry(flavor)
        for entry in plan.scope.pools
        for flavor in entry.pool.flavors
        if not entry.pool.absent
    }
    entries |= {entry["name"]: entry for flavors in plan.flavors.values() for entry in flavors.entries}
    entries |= {name: {"name": name, "state": "absent"} for name in (plan.leftovers.flavors if plan.leftovers else ())}
    existing = {flavor.name: flavor for flavor in cloud.flavors}
    return [entry for name, entry in entries.items() if not is_settled(entry, existing.get(name))]


def _as_entry(flavor: PoolFlavor) -> dict[str, Any]:
    sizes = {"vcpus": flavor.vcpus, "ram": flavor.ram, "disk": flavor.disk}
    projects = {"projects": list(flavor.projects)} if flavor.projects else {}
    return {"name": flavor.name, **sizes, "extra_specs": flavor.extra_specs, "remove_extra_specs": [], **projects}


def check_unused_entries(scope: PlanScope) -> list[str]:
    """Warnings for what was typed and has no effect. Raises where a model turns out to be no GPU."""
    warnings = list(_overruled_flavors(scope))
    for entry in scope.pools if scope.is_whole else ():
        if not entry.pool.absent:
            warnings += _unknown_models(scope, entry.pool)
    return warnings


def _overruled_flavors(scope: PlanScope) -> Iterator[str]:
    for entry in scope.pools:
        others = (
            (host.survey.name, flavor)
            for host in scope.hosts
            for pool in host.pools
            for flavor in (pool.flavors if pool.name == entry.pool.name and not pool.absent else ())
        )
        for host, flavor in others:
            if flavor not in entry.pool.flavors:
                yield (
                    f"{host}: flavor {flavor.name} is not made as it is declared here, because pool {entry.pool.name} "
                    "has other flavors on another host. Give the pool the same flavors on all hosts."
                )
                break


def _unknown_models(scope: PlanScope, pool: Pool) -> Iterator[str]:
    """A known GPU that no host has is no mistake, since one list can serve several fleets."""
    for model in pool.models:
        cards = (card for host in scope.hosts for card in host.now.facts.cards)
        if is_known_model(model) or any(is_model(card, model) for card in cards):
            continue
        _refuse_listed_device(scope, pool, model)
        yield f"Pool {pool.name} names the card {model}, and no host has a GPU of that name."


def _refuse_listed_device(scope: PlanScope, pool: Pool, model: str) -> None:
    """By the controller's own pci.ids, where it has one."""
    seen = set()
    for host in scope.hosts:
        facts = host.now.facts
        for function in (each for each in facts.functions if each.pci_id not in seen):
            seen.add(function.pci_id)
            if not facts.card_of(function.address) and names_model(model_name(function), model):
                with about(host.survey.name):
                    raise no_gpu(pool, model, function)
