"""How many servers of a flavor a host takes. It counts GPUs, CPUs and RAM, and `scheduling` adds the rest."""

from __future__ import annotations

from collections import Counter
from collections.abc import Collection, Mapping
from dataclasses import dataclass, replace

from ....module_utils._model.cloud import Flavor, Provider
from ..._nova.extra_specs import request_groups
from ..._nova.guest_topology import Properties, isolates_emulator, pinned_vcpus
from ..._nova.names import AttachmentType
from ..cloud import Cloud
from ..compute_host import ComputeHost
from ..gpu_request import GpuRequest
from .cards import Supply

CPU_CLASSES = frozenset({"VCPU", "PCPU"})


@dataclass(frozen=True)
class Source:
    """The part of a supply that satisfies a want."""

    supply: Supply
    sizes: list[int]  # what each of its functions could give
    deliverable: int

    @property
    def totals(self) -> list[int]:
        """Of its providers."""
        return self.sizes if self.supply.attachment is AttachmentType.MDEV else [self.deliverable]


def sources(host: ComputeHost, want: GpuRequest) -> list[Source]:
    if want.attachment is AttachmentType.PCI and host.fleet.pci_in_placement and not host.settings.report_in_placement:
        return []
    # All mdevs of one request come from one parent.
    least = want.count if want.attachment is AttachmentType.MDEV and host.has_own_providers(want.attachment) else 1
    found = []
    for supply in (supply for supply in host.supplies if supply.attachment is want.attachment):
        offers = (offer for offer in supply.offers if supply.usable.get(offer.address, 0) >= least)
        if sizes := [supply.usable[offer.address] for offer in offers if host.satisfies(want, offer)]:
            found.append(Source(supply, sizes, min(sum(sizes), supply.deliverable)))
    return found


def by_gpus(host: ComputeHost, flavor: Flavor, *, when_empty: bool = False, without: Collection[str] = ()) -> int:
    """`without` names cards that are to be left out."""
    groups = Counter(host.fleet.wants(flavor))
    isolated = flavor.extra_specs.get("group_policy") == "isolate"
    counts = []
    for want, repeats in groups.items():
        found = [source for source in sources(host, want) if source.supply.address not in without]
        amounts = [each.deliverable if when_empty else min(each.deliverable, each.supply.free) for each in found]
        # Other groups for the same class draw on the same devices.
        needed = sum(other.count * times for other, times in groups.items() if replace(other, count=want.count) == want)
        if want.attachment is AttachmentType.MDEV and host.has_own_providers(want.attachment):
            amounts = [amount - amount % want.count for amount in amounts]
        too_few = (
            isolated and want.attachment is AttachmentType.MDEV and sum(len(each.sizes) for each in found) < repeats
        )
        counts.append(0 if too_few else sum(amounts) // max(needed, 1))
    return min(counts, default=0)


def size_of(root: Provider, flavor: Flavor, image: Properties | None = None) -> dict[str, int]:
    """The CPUs and the RAM that a server takes on this compute node, by class."""
    pinned = len(pinned_vcpus(flavor, image or {}))
    # Nova falls back to VCPU for a pinned flavor, and never to PCPU for an unpinned one.
    if not pinned or ("PCPU" not in root.inventories and "resources:PCPU" not in flavor.extra_specs):
        return {"VCPU": flavor.vcpus, "MEMORY_MB": flavor.ram}
    shared = {"VCPU": flavor.vcpus - pinned} if pinned < flavor.vcpus else {}
    return {**shared, "PCPU": pinned + isolates_emulator(flavor), "MEMORY_MB": flavor.ram}


def capacity_of(root: Provider, name: str) -> int:
    stock = root.inventories[name]
    return int((stock.total - stock.reserved) * root.allocation_ratios.get(name, 1))


def by_size(host: ComputeHost, flavor: Flavor, *, when_empty: bool = False) -> dict[str, int]:
    """By the class of CPUs and of RAM."""
    return counts_on(host.root, size_of(host.root, flavor), when_empty=when_empty)


def counts_on(root: Provider, size: Mapping[str, int], *, when_empty: bool) -> dict[str, int]:
    """How often each amount fits. A class that the node lacks, such as shared disk, is left out, except for CPUs."""
    counts = {}
    for name, amount in size.items():
        if amount and (stock := root.inventories.get(name)):
            free = max(capacity_of(root, name) - (0 if when_empty else stock.used), 0)
            counts[name] = 0 if amount > stock.total else free // amount
        elif name in CPU_CLASSES and name not in root.inventories and root.inventories.keys() & CPU_CLASSES:
            counts[name] = 0
    return counts


def unmet_traits(host: ComputeHost, flavor: Flavor) -> list[str]:
    return traits_unmet_by(host.cloud, host.root, flavor)


def traits_unmet_by(cloud: Cloud, root: Provider, flavor: Flavor) -> list[str]:
    """Of those that the flavor asks of the host. A trait of a PCI provider never satisfies such a request."""
    group = request_groups(flavor.extra_specs).get("")
    if not group or not (group.required or group.forbidden):
        return []
    sharers = [root, *(each for each in cloud.children[root.uuid] if each.inventories.keys() & group.resources.keys())]
    lacking = group.required.difference(*(each.traits for each in sharers))
    return sorted(lacking | (group.forbidden & set(root.traits)))
