"""What gpu_pools declares, as against what this run can already make of it."""

from __future__ import annotations

from collections.abc import Iterator
from typing import Any

from ...module_utils._host.models import model_name
from ...module_utils._model.profiles import is_model, names_model
from .flavors import is_settled
from .fleet import FleetPlan
from .matching import is_known_model
from .other_devices import no_gpu
from .pools import Pool, PoolFlavor
from .view import View, about


def flavors_to_rehearse(plan: FleetPlan) -> list[dict[str, Any]]:
    """As entries of gpu_flavor. Those of a pool that waits for a host, or for a card's types, are among them."""
    cloud = plan.view.cloud
    if cloud is None:
        return []
    entries = {
        flavor.name: _as_entry(flavor)
        for entry in plan.view.pools
        for flavor in entry.pool.flavors
        if not entry.pool.absent
    }
    entries |= {entry["name"]: entry for flavors in plan.flavors.values() for entry in flavors.entries}
    existing = {flavor.name: flavor for flavor in cloud.flavors}
    return [entry for name, entry in entries.items() if not is_settled(entry, existing.get(name))]


def _as_entry(flavor: PoolFlavor) -> dict[str, Any]:
    sizes = {"vcpus": flavor.vcpus, "ram": flavor.ram, "disk": flavor.disk}
    projects = {"projects": list(flavor.projects)} if flavor.projects else {}
    return {"name": flavor.name, **sizes, "extra_specs": flavor.extra_specs, "remove_extra_specs": [], **projects}


def check_unused_entries(view: View) -> list[str]:
    """Warnings for what was typed and has no effect. Raises where a model turns out to be no GPU."""
    warnings = list(_overruled_flavors(view))
    for entry in view.pools if view.is_whole else ():
        if not entry.pool.absent:
            warnings += _unknown_models(view, entry.pool)
    return warnings


def _overruled_flavors(view: View) -> Iterator[str]:
    for entry in view.pools:
        others = (
            (host.survey.name, flavor)
            for host in view.hosts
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


def _unknown_models(view: View, pool: Pool) -> Iterator[str]:
    """A known GPU that no host has is no mistake, since one list can serve several fleets."""
    for model in pool.models:
        cards = (card for host in view.hosts for card in host.now.facts.cards)
        if is_known_model(model) or any(is_model(card, model) for card in cards):
            continue
        _refuse_listed_device(view, pool, model)
        yield f"Pool {pool.name} names the card {model}, and no host has a GPU of that name."


def _refuse_listed_device(view: View, pool: Pool, model: str) -> None:
    """By the controller's own pci.ids, where it has one."""
    seen = set()
    for host in view.hosts:
        facts = host.now.facts
        for function in (each for each in facts.functions if each.pci_id not in seen):
            seen.add(function.pci_id)
            if not facts.card_of(function.address) and names_model(model_name(function), model):
                with about(host.survey.name):
                    raise no_gpu(pool, model, function)
