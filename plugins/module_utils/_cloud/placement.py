"""Reading many providers from Placement in few requests."""

from __future__ import annotations

import re
from collections import Counter
from collections.abc import Collection, Sequence
from dataclasses import replace
from typing import Any

from .._model.cloud import FENCE_AGGREGATE, ONE_TIME_USE_TRAIT, Inventory, Provider, fence_consumer
from .._model.errors import GpuError
from .._model.wording import nearest
from .api import Api, Json, NotFoundError, in_parallel

_WHOLE_TREE_SUMMARIES = (1, 29)
_CANDIDATES_IN_TREE = (1, 31)
_FEW_TREES = 8
# A tree is summarised only while it has something left of the class that is asked for.
_PROBES = ("MEMORY_MB:1", "VCPU:1", "DISK_GB:1")
_MDEV_NAME = re.compile(r"_pci_[0-9a-f]{4,}_[0-9a-f]{2}_[0-9a-f]{2}_[0-7]$")


def is_mdev_provider(provider: Provider) -> bool:
    return provider.parent_uuid is not None and _MDEV_NAME.search(provider.name) is not None


def list_providers(placement: Api, **filters: str) -> list[Provider]:
    """Names and places in the tree only; `describe` adds the rest."""
    rows = placement.get("/resource_providers", **filters)["resource_providers"]
    return [
        Provider(row["uuid"], row["name"], row["root_provider_uuid"], row["parent_provider_uuid"])
        for row in sorted(rows, key=lambda row: row["name"])
    ]


def marked_providers(placement: Api) -> set[str]:
    """The UUIDs of those that carry the mark of a fence by reservation."""
    return {provider.uuid for provider in list_providers(placement, member_of=FENCE_AGGREGATE)}


def read_providers(
    placement: Api, trees: Collection[str] | None = None, names: Collection[str] | None = None
) -> list[Provider]:
    listed = list_providers(placement)
    if trees is not None:
        roots = {key: root.uuid for root in listed if root.parent_uuid is None for key in (root.name, root.uuid)}
        for tree in trees:
            if tree not in roots:
                close = nearest(tree, roots)
                raise GpuError(f"Placement has no root provider {tree}." + (f" Did you mean {close}?" if close else ""))
        chosen = {roots[tree] for tree in trees}
        listed = [provider for provider in listed if provider.root_uuid in chosen]
    if names is not None:
        wanted = set(names)
        listed = [provider for provider in listed if provider.name in wanted]
    return describe(placement, listed)


def sketch_providers(placement: Api) -> list[Provider]:
    """All of them in a few requests. An inventory's total is then its capacity, and the consumers are left out."""
    listed = list_providers(placement)
    summaries = _read_summaries(placement, listed)
    sketches = [_sketch(provider, summaries[provider.uuid]) for provider in listed if provider.uuid in summaries]
    return [*sketches, *describe(placement, [provider for provider in listed if provider.uuid not in summaries])]


def _sketch(listed: Provider, summary: Json) -> Provider:
    stock = {name: Inventory(entry["capacity"], used=entry["used"]) for name, entry in summary["resources"].items()}
    return replace(listed, inventories=stock, traits=tuple(sorted(summary["traits"])))


def describe(placement: Api, listed: Sequence[Provider]) -> list[Provider]:
    """Add inventories, traits, allocations and fences. A provider that was deleted meanwhile is left out."""
    if not listed:
        return []
    summaries = _read_summaries(placement, listed)
    marked = marked_providers(placement)

    def complete(provider: Provider) -> Provider | None:
        try:
            return _complete(placement, provider, summaries.get(provider.uuid), provider.uuid in marked)
        except NotFoundError:
            return None

    return [provider for provider in in_parallel(complete, listed) if provider]


def assemble(
    listed: Provider, inventories: Json, traits: Collection[str], allocations: Json, is_marked: bool, used: Json
) -> Provider:
    """A provider from Placement's own documents. `used` serves where the allocations were not read."""
    held = {consumer: entry["resources"] for consumer, entry in sorted(allocations.items())}
    usage = sum(map(Counter, held.values()), Counter(used))
    stock = {
        name: Inventory(entry["total"], entry["reserved"], usage[name]) for name, entry in sorted(inventories.items())
    }
    is_reserved = all(entry.reserved == entry.total for entry in stock.values())
    is_spent = bool(held) and ONE_TIME_USE_TRAIT in traits  # Nova's own reservation
    fenced = fence_consumer(listed.uuid) in held or (is_marked and is_reserved and not is_spent)
    ratios = {name: ratio for name, entry in inventories.items() if (ratio := entry.get("allocation_ratio", 1)) != 1}
    place = (listed.uuid, listed.name, listed.root_uuid, listed.parent_uuid)
    return Provider(*place, stock, tuple(sorted(traits)), held, fenced, ratios)


def _read_summaries(placement: Api, listed: Sequence[Provider]) -> Json:
    """Capacity, use and traits of whole trees, which Placement sends along with allocation candidates."""
    version = placement.version or (1, 0)
    if version < _WHOLE_TREE_SUMMARIES:
        return {}

    def summarise(probe: str, **filters: str) -> Json:
        return dict(placement.get("/allocation_candidates", resources=probe, **filters)["provider_summaries"])

    def summarise_tree(root: str) -> Json:
        return next(filter(None, (summarise(probe, in_tree=root) for probe in _PROBES)), {})

    if version < _CANDIDATES_IN_TREE:
        return summarise(_PROBES[0])
    is_many = len({provider.root_uuid for provider in listed}) > _FEW_TREES
    summaries = summarise(_PROBES[0]) if is_many else {}
    # Full hosts are missing from that answer, and so is whatever lies past the server's limit on candidates.
    missing = {provider.root_uuid for provider in listed if provider.parent_uuid and provider.uuid not in summaries}
    for tree in in_parallel(summarise_tree, missing):
        summaries.update(tree)
    return summaries


def _complete(placement: Api, listed: Provider, summary: Json | None, is_marked: bool) -> Provider:
    def ask(part: str) -> Any:
        return placement.get(f"/resource_providers/{listed.uuid}/{part}")[part]

    is_root = listed.parent_uuid is None
    if summary is None:
        allocations = {} if is_root else ask("allocations")
        used = ask("usages") if is_root else {}
        return assemble(listed, ask("inventories"), ask("traits"), allocations, is_marked, used)

    resources = summary["resources"]
    used = {name: entry["used"] for name, entry in resources.items()}
    allocations = ask("allocations") if any(used.values()) and not is_root else {}
    if _capacity_is_total(listed, resources):
        inventories = {name: {"total": 1, "reserved": 0} for name in resources}
    else:
        inventories = ask("inventories")
    return assemble(listed, inventories, summary["traits"], allocations, is_marked, used if is_root else {})


def _capacity_is_total(provider: Provider, resources: Json) -> bool:
    """A summary hides what is reserved, so it is trusted only for the one kind of provider that comes in hundreds.

    That is a VF with room for one mdev, where Nova undoes any reservation. Until it does, a larger mdev provider
    with all but one reserved reads as a total of 1; its capacity is right even then.
    """
    return is_mdev_provider(provider) and all(entry["capacity"] == 1 >= entry["used"] for entry in resources.values())
