"""Rules about how projects share the GPUs."""

from __future__ import annotations

from collections import defaultdict
from collections.abc import Iterator

from ....module_utils._model.cloud import UNLIMITED, Aggregate
from ....module_utils._model.isolation import admits, can_be_listed, is_ours
from ....module_utils._model.nova import Service
from ....module_utils._model.wording import some_hosts
from ..._deployers.tools import Setting
from ..._fleet.compute_host import ComputeHost
from ..._fleet.fleet import Fleet
from ..._fleet.gpu_flavors import GpuFlavors
from ..._fleet.quotas import Quotas
from ..._fleet.scheduling.gpus import class_in_placement
from ..._nova.filters import FLAVOR_AFFINITY
from ..._text import command
from ..findings import Problem
from ..phrases import PROVISION
from ..register import on_fleet

_ISOLATE = command("ansible-playbook", "gpufleet.compute.provision", "-e", "gpu_isolate_hosts=true")
_RELEASE = command("ansible-playbook", "gpufleet.compute.provision", "-e", "gpu_isolate_hosts=false")


@on_fleet("flavor-shut-out")
def shut_out(fleet: Fleet) -> Iterator[Problem]:
    if not _has_isolation(fleet) or _controllers_without_filter(fleet):
        return
    fleet.cloud.require("flavors", "servers")
    gpu_flavors, closed = GpuFlavors(fleet), defaultdict(list)
    for host in fleet.seen_computes:
        aggregates = _aggregates_of(host) or ()
        for name in gpu_flavors.served_by(host) if any(map(is_ours, aggregates)) else ():
            if not admits(aggregates, name):
                closed[name].append(host.name)
    for name, hosts in closed.items():
        cause = f"Its GPUs are on {some_hosts(hosts)}, and no aggregate that isolates them lists this name."
        if can_be_listed(name):
            yield Problem(name, cause, f"Run {PROVISION}.")
        else:
            fix = f"Replace the flavor with one of another name, and run {PROVISION}."
            yield Problem(name, f"{cause} None can, because {FLAVOR_AFFINITY} splits names at commas.", fix)


@on_fleet("isolation-incomplete")
def filter_missing(fleet: Fleet) -> Iterator[Problem]:
    for name in _controllers_without_filter(fleet) if _has_isolation(fleet) else ():
        cause = "The GPU hosts are in the aggregates that isolate them, but nova-scheduler lacks this filter."
        fix = f"Run {_ISOLATE}, and do what it says of pending hosts."
        if tool := fleet.tool_limits.tool_without(Setting.FILTERS):
            fix = f"{tool.title} cannot add a filter. Run {_RELEASE} to remove the aggregates."
        yield Problem(FLAVOR_AFFINITY, cause, fix, host=name)


@on_fleet("isolation-incomplete")
def host_left_open(fleet: Fleet) -> Iterator[Problem]:
    for host in fleet.seen_computes if _has_isolation(fleet) else ():
        aggregates = _aggregates_of(host)
        if host.offers and aggregates is not None and not any(map(is_ours, aggregates)):
            cause = "Other GPU hosts are isolated, but servers without a GPU can still land on this one."
            yield Problem(host.name, cause, f"Run {_ISOLATE}.", host=host.name)


def _has_isolation(fleet: Fleet) -> bool:
    by_host = fleet.cloud.aggregates_by_host or {}
    return any(is_ours(aggregate) for aggregates in by_host.values() for aggregate in aggregates)


def _controllers_without_filter(fleet: Fleet) -> list[str]:
    configs = fleet.configs(Service.SCHEDULER)
    return [host.name for host, config in configs if FLAVOR_AFFINITY not in (config.settings.enabled_filters or ())]


def _aggregates_of(host: ComputeHost) -> list[Aggregate] | None:
    """None for a host that Nova has not mapped to a cell, and that so can be in no aggregate."""
    node = host.cloud.hypervisors.get(host.root.uuid) if host.is_in_placement else None
    return (host.cloud.aggregates_by_host or {}).get(node.service_host, []) if node else None


@on_fleet("limit-missing")
def limit_missing(fleet: Fleet) -> Iterator[Problem]:
    fleet.configs(Service.API)  # without it, the driver is unknown
    quotas = Quotas(fleet)
    for name in _gpu_classes(fleet) if quotas.are_unified else ():
        if quotas.takes_missing_as_zero(name) and quotas.allowance(None, name).is_missing:
            cause = "Nova uses Keystone's unified limits, and takes a class without a registered limit for zero."
            yield Problem(name, cause, _registering(fleet, name))


def _registering(fleet: Fleet, resource_class: str) -> str:
    region = fleet.snapshot.cloud.region if fleet.snapshot.cloud else None
    options = ("--service", "compute", *(("--region", region) if region else ()), "--default-limit", str(UNLIMITED))
    create = command("openstack", "registered", "limit", "create", *options, f"class:{resource_class}")
    by_hand = f"run {create}, in which a lower number is what each project may have."
    pools = (pool for host in fleet.seen_computes for pool in host.pools if not pool.absent)
    if pool := next((each for each in pools if each.resource_class == resource_class), None):
        return f"See that pool {pool.name} has a quota, and run {PROVISION}. Or {by_hand}"
    return f"To lift the limit, {by_hand}"


@on_fleet("limit-unenforced")
def limit_unenforced(fleet: Fleet) -> Iterator[Problem]:
    limits = (fleet.snapshot.cloud.limits if fleet.snapshot.cloud else None) or ()
    quotas = Quotas(fleet)
    for name in sorted({each.resource_class for each in limits if each.is_ours and not each.is_unlimited}):
        fleet.configs(Service.API)
        if name in _gpu_classes(fleet) and quotas.is_enforced(name) is False:
            reason = (
                "Nova counts the devices of an alias only from release 34, and with pci_in_placement"
                if quotas.are_unified
                else "nova-api does not use Keystone's unified limits"
            )
            fix = f"Take the quota out of its pool, and run {PROVISION}. With the quota, that says what Nova lacks."
            yield Problem(name, f"A pool's quota has set limits on this class, but {reason}.", fix)


def _gpu_classes(fleet: Fleet) -> list[str]:
    """Those that a host of this run offers, and those that a flavor gets from any other."""
    offered = {offer.resource_class for host in fleet.seen_computes for offer in host.offers.values()}
    asked = {class_in_placement(fleet, want) for flavor in fleet.gpu_flavors for want in fleet.wants(flavor)}
    return sorted(filter(None, offered | (asked & fleet.cloud.classes)))
