"""What Placement asks of a node besides GPUs: an enabled service, CPUs, RAM, disk, other classes and traits."""

from __future__ import annotations

import math
from collections import Counter
from collections.abc import Iterator

from ....module_utils._model.cloud import DISABLED_TRAIT
from ....module_utils._model.maintenance import DRAIN_REASON, ROLL_REASON
from ....module_utils._model.release import Release
from ....module_utils._model.wording import listing
from ..._nova.extra_specs import request_groups
from ..._nova.implied_traits import implied_traits, traits_of_image
from ..._text import command
from ..capacity.flavors import CPU_CLASSES, capacity_of, counts_on, size_of, traits_unmet_by
from ..commands import list_servers_on
from ..fleet import Fleet
from .request import BootRequest, Cause, ComputeNode, Limit

_SHARING_TRAIT = "MISC_SHARES_VIA_AGGREGATE"
_CAUSES = {"VCPU": Cause.CPU, "PCPU": Cause.CPU, "MEMORY_MB": Cause.RAM, "DISK_GB": Cause.DISK}


def service_limits(fleet: Fleet, node: ComputeNode) -> Iterator[Limit]:
    service, host = node.hypervisor, node.service_host
    enable = command("openstack", "compute", "service", "set", "--enable", host, "nova-compute")
    if service is None:
        if fleet.cloud.hypervisors:
            fix = "If the host is in service, run `nova-manage cell_v2 discover_hosts` on a controller."
            yield Limit(Cause.HOST_DISABLED, 0, "Nova does not list it as a hypervisor.", fix)
    elif not service.up:
        fix = f"Start nova-compute on {host}, and read its log if it stays down."
        yield Limit(Cause.HOST_DISABLED, 0, "Its nova-compute is down, or forced down.", fix)
    elif not service.enabled:
        is_drained = service.disabled_reason in (DRAIN_REASON, ROLL_REASON)
        fix = "run gpufleet.compute.resume for it" if is_drained else f"run {enable}"
        text = f"Its compute service is disabled{f': {service.disabled_reason!r}' if service.disabled_reason else ''}."
        yield Limit(Cause.HOST_DISABLED, 0, text, f"If that is no longer meant, {fix}.")
    elif DISABLED_TRAIT in node.root.traits:
        text = f"Its service is enabled, but its provider still has the trait {DISABLED_TRAIT}."
        yield Limit(Cause.HOST_DISABLED, 0, text, f"Run {enable} once more.")


def size_limits(fleet: Fleet, node: ComputeNode, request: BootRequest, *, when_empty: bool) -> Iterator[Limit]:
    flavor, root = request.flavor, node.root
    disk = flavor.ephemeral + math.ceil(flavor.swap / 1024) + (0 if request.is_from_volume else flavor.disk)
    size = {**size_of(root, flavor, request.properties), "DISK_GB": disk}
    for name in size:
        if (override := flavor.extra_specs.get(f"resources:{name}", "")).isdecimal():
            size[name] = int(override)
    for name, count in counts_on(root, size, when_empty=when_empty).items():
        yield Limit(_CAUSES[name], count, *(("", "") if count else _too_small(node, name, size[name])))
    yield from _other_classes(fleet, node, request, when_empty=when_empty)


def _too_small(node: ComputeNode, name: str, amount: int) -> tuple[str, str]:
    stock = node.root.inventories.get(name)
    if stock is None:
        (other,) = CPU_CLASSES - {name}
        policy = "dedicated" if other == "PCPU" else "shared"
        return f"It has only {other}, and the server needs {name}.", f"Use a flavor with hw:cpu_policy={policy}."
    capacity = capacity_of(node.root, name)
    if amount > (most := min(capacity, stock.total)):
        return (
            f"The server needs {amount} {name}, and the host gives one server at most {most}.",
            "Use a smaller flavor.",
        )
    servers = list_servers_on(node.service_host)
    text = f"The server needs {amount} {name}, and {max(capacity - stock.used, 0)} of {capacity} are free."
    return text, f"Move or delete other servers ({servers}), or use a smaller flavor."


def _other_classes(fleet: Fleet, node: ComputeNode, request: BootRequest, *, when_empty: bool) -> Iterator[Limit]:
    groups = request_groups(request.flavor.extra_specs).values()
    amounts = sum((Counter(group.resources) for group in groups), Counter[str]())
    for name in sorted(amounts.keys() - _CAUSES.keys() - fleet.mdev_classes):
        if any(name in root.inventories and _SHARING_TRAIT in root.traits for root in fleet.cloud.roots.values()):
            continue
        tree = [each for each in (node.root, *fleet.cloud.children[node.root.uuid]) if name in each.inventories]
        free = sum(capacity_of(each, name) - (0 if when_empty else each.inventories[name].used) for each in tree)
        text = f"The flavor asks for {amounts[name]} {name}, and the host has {f'{free} free' if tree else 'none'}."
        yield Limit(
            Cause.RESOURCE, max(free, 0) // amounts[name], text, f"Offer more {name}, or take it off the flavor."
        )


def trait_limits(fleet: Fleet, node: ComputeNode, request: BootRequest, release: Release) -> Iterator[Limit]:
    flavor, root = request.flavor, node.root
    listed = command("openstack", "resource", "provider", "trait", "list", root.uuid)
    if unmet := traits_unmet_by(fleet.cloud, root, flavor):
        specs = listing(f"trait:{name}={flavor.extra_specs[f'trait:{name}']}" for name in unmet)
        yield Limit(Cause.TRAIT, 0, f"It does not meet the flavor's {specs}.", f"Compare with {listed}, and mend one.")
    if asked := traits_of_image(request.properties):
        tree = (root, *fleet.cloud.children[root.uuid])
        if lacking := sorted(asked.difference(*(each.traits for each in tree))):
            yield Limit(Cause.TRAIT, 0, f"It lacks the image's trait {listing(lacking)}.", "Use another image.")
    # Without any capability, nova-compute has not reported them yet.
    if not any(trait.startswith("COMPUTE_") and trait != "COMPUTE_NODE" for trait in root.traits):
        return
    for trait in implied_traits(flavor, request.properties, release):
        if (trait.name in root.traits) != trait.is_required:
            asks, host = ("needs", "lacks") if trait.is_required else ("forbids", "has")
            text = f"{trait.origin} {asks} the trait {trait.name}, which the host {host}."
            yield Limit(Cause.TRAIT, 0, text, f"nova-compute sets that trait by itself, so do without {trait.origin}.")
