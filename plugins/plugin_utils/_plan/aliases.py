"""The pools' aliases, and the earlier ones that must go."""

from __future__ import annotations

from collections.abc import Iterable

from ...module_utils._model.errors import GpuError
from .._nova import features
from .._nova.aliases import Alias, alias_class, alias_pci_id
from .._nova.names import Route
from .pci_in_placement import Scheduling
from .pools import CLASS_PREFIX
from .view import FleetPool, View


def plan_aliases(view: View, scheduling: Scheduling) -> dict[str, Alias]:
    entries = [entry for entry in view.pools if entry.shares and entry.shares[0].route is Route.PCI]
    aliases = {entry.pool.alias: _alias(view, entry, scheduling) for entry in entries}
    # Without Placement only the ids and the device type tell pools apart.
    declared = {entry.pool.alias for entry in view.pools if not entry.pool.absent}
    elsewhere = [
        alias for alias in view.api_aliases if view.unseen_computes and alias["name"] in declared - set(aliases)
    ]
    names: dict[object, str] = {}
    for alias in (*elsewhere, *aliases.values()):
        first = names.setdefault((alias_pci_id(alias), alias.get("device_type")), alias["name"])
        if first != alias["name"] and alias["name"] in aliases:
            scheduling.require(f"Telling the pools {first} and {alias['name']} apart, which have the same ids,")
    return aliases


def obsolete_aliases(view: View, defined: Iterable[Alias], classes_in_use: set[str]) -> tuple[str, ...]:
    """Of those defined, the ones of pools that were removed, renamed or turned into mdevs."""
    gone = {
        entry.pool.alias
        for entry in view.pools
        if entry.pool.absent or (entry.shares and entry.shares[0].route is Route.MDEV)
    }
    declared = {entry.pool.alias for entry in view.pools}
    names = (
        alias["name"]
        for alias in defined
        if alias["name"] in gone
        or (
            alias["name"] not in declared
            and alias_class(alias).startswith(CLASS_PREFIX)
            and alias_class(alias) not in classes_in_use
        )
    )
    return tuple(dict.fromkeys(names))


def _alias(view: View, entry: FleetPool, scheduling: Scheduling) -> Alias:
    pool, share = entry.pool, entry.shares[0]
    pci_ids: set[str | None] = {each.pci_id for each in entry.shares}
    # Hosts outside this run serve the alias as it is defined now.
    existing = [alias for alias in view.api_aliases if alias["name"] == pool.alias and view.unseen_computes]
    pci_ids |= set(map(alias_pci_id, existing))
    alias = {"name": pool.alias}
    if len(pci_ids) == 1 and share.pci_id:
        alias["vendor_id"], alias["product_id"] = share.pci_id.split(":")
    else:
        scheduling.require(f"Pool {pool.name} has cards of several ids, so it")
    alias["device_type"] = str(share.device_type)
    # Older releases refuse the key, and all services must have the same line.
    if all(
        features.PCI_IN_PLACEMENT.is_in(each.release)
        for each in (*view.controllers, *(host.survey for host in view.hosts))
    ):
        alias["resource_class"] = share.resource_class
    if pool.numa_policy:
        alias["numa_policy"] = pool.numa_policy
    if pool.live_migratable is not None:
        alias["live_migratable"] = "yes" if pool.live_migratable else "no"
    if pool.one_time_use:
        scheduling.require(f"one_time_use in pool {pool.name}")
    if existing and any(other != alias for other in existing):
        raise GpuError(
            f"The alias {pool.alias} must change, and hosts outside this run have it too. Run without --limit."
        )
    return alias
