"""What Placement and Nova's API say."""

from __future__ import annotations

import uuid
from collections import defaultdict
from collections.abc import Sequence
from dataclasses import dataclass, field
from functools import cached_property
from typing import Optional

from .errors import GpuError
from .history import Event
from .wording import escaped, listing

NOVA_PCI_TRAIT = "COMPUTE_MANAGED_PCI_DEVICE"
ONE_TIME_USE_TRAIT = "HW_PCI_ONE_TIME_USE"
# Fixed for good: it is how a later run knows a service that a killed one left disabled.
PAUSE_REASON = "Paused by gpufleet.compute for a restart"
# Fixed for good: no run ends a pause with this reason, and the module ends no pause of anyone else's.
OPERATOR_PAUSE_REASON = "Paused with gpufleet.compute.nova_service_pause until it is resumed"
# Nova puts this on the root provider of a disabled compute service.
DISABLED_TRAIT = "COMPUTE_STATUS_DISABLED"

# The largest limit that Keystone takes. An older Nova treats -1 as a limit that every request exceeds.
UNLIMITED = 2**31 - 1

# Fixed for good: it is how a later run, or the audit, knows a fence from a leak.
_FENCE_NAMESPACE = uuid.UUID("0f6d5c0e-2b87-4c0b-8a57-6c2f1d9e4b32")
# Its members are the PCI providers whose reservation is a fence.
FENCE_AGGREGATE = "0f6d5c0e-2b87-4c0b-8a57-000000000000"


def fence_consumer(provider_uuid: str) -> str:
    """The consumer whose allocation keeps the scheduler off this provider."""
    return str(uuid.uuid5(_FENCE_NAMESPACE, provider_uuid))


@dataclass(frozen=True)
class Inventory:
    total: int
    reserved: int = 0
    used: int = 0  # a fence included


@dataclass(frozen=True)
class Provider:
    uuid: str
    name: str
    root_uuid: str
    parent_uuid: Optional[str] = None
    inventories: dict[str, Inventory] = field(default_factory=dict)
    traits: tuple[str, ...] = ()
    allocations: dict[str, dict[str, int]] = field(default_factory=dict)  # by consumer; not read for roots
    fenced: bool = False  # by this collection, unlike the reservation of an operator or of one_time_use
    allocation_ratios: dict[str, float] = field(default_factory=dict)  # by class, where it is not 1

    @property
    def consumers(self) -> list[str]:
        """Those that really use it."""
        return sorted(set(self.allocations) - {fence_consumer(self.uuid)})

    @property
    def is_open(self) -> bool:
        """Whether a fence would keep off more. A reservation lasts only on a PCI provider, and outlasts its guests."""
        is_pci = NOVA_PCI_TRAIT in self.traits
        return any(each.total > (each.reserved if is_pci else each.used) for each in self.inventories.values())


@dataclass(frozen=True)
class Hypervisor:
    uuid: str  # also that of its root provider
    hostname: str
    service_host: str
    up: bool = True
    enabled: bool = True
    paused: bool = False  # disabled by a run of this collection, and not by an operator
    disabled_reason: Optional[str] = None
    zone: Optional[str] = None


@dataclass(frozen=True)
class Flavor:
    name: str
    vcpus: int
    ram: int
    disk: int
    extra_specs: dict[str, str] = field(default_factory=dict)
    is_public: bool = True
    id: Optional[str] = None
    ephemeral: int = 0  # GB
    swap: int = 0  # MB


@dataclass(frozen=True)
class Aggregate:
    name: str
    hosts: tuple[str, ...] = ()  # compute services
    metadata: dict[str, str] = field(default_factory=dict)


@dataclass(frozen=True)
class ProjectName:
    id: str
    name: str  # unique only within a domain


@dataclass(frozen=True)
class ClassLimit:
    """One of Keystone's unified limits on a resource class, for Nova in this region."""

    resource_class: str
    amount: int
    project_id: Optional[str] = None  # None for the registered limit, which holds for projects without their own
    is_ours: bool = False  # a run made it from a pool's quota

    @property
    def is_unlimited(self) -> bool:
        return not 0 <= self.amount < UNLIMITED


@dataclass(frozen=True)
class Server:
    id: str
    name: str
    status: str
    flavor: Flavor  # the server's own copy
    task_state: Optional[str] = None
    hypervisor_hostname: Optional[str] = None
    project_id: Optional[str] = None
    updated: Optional[str] = None
    project_name: Optional[str] = field(default=None, compare=False)  # where Keystone tells it
    created: Optional[str] = None

    def __str__(self) -> str:
        project = escaped(self.project_name or self.project_id or "unknown")
        return f"server {self.name!r} ({self.id}, {self.status}, project {project})"


@dataclass(frozen=True)
class Migration:
    """A move that has not ended. Its UUID holds the allocation on the source."""

    uuid: str
    server_id: str
    status: str
    source_node: Optional[str] = None
    dest_node: Optional[str] = None
    # One of migration, resize, live-migration and evacuation. The API does not tell a resize's other flavor.
    kind: Optional[str] = None
    is_stuck: bool = False  # it has stood still for a day, and does not await a confirmation

    @property
    def consumers_in_flux(self) -> tuple[str, ...]:
        """A stuck record would otherwise leave its server unchecked for good."""
        return (self.uuid,) if self.is_stuck else (self.uuid, self.server_id)


@dataclass(frozen=True)
class CloudFacts:
    providers: tuple[Provider, ...] = ()
    hypervisors: tuple[Hypervisor, ...] = ()
    flavors: tuple[Flavor, ...] = ()
    servers: tuple[Server, ...] = ()
    migrations: tuple[Migration, ...] = ()
    standard_traits: tuple[str, ...] = ()
    unread: dict[str, str] = field(default_factory=dict)  # the fields above that could not be read whole, and why
    silent_hosts: tuple[str, ...] = ()  # the compute services whose cell does not answer; other hosts were read whole
    history: Optional[tuple[Event, ...]] = None  # None where it was not asked for
    aggregates: Optional[tuple[Aggregate, ...]] = None  # likewise
    limits: Optional[tuple[ClassLimit, ...]] = None  # likewise
    projects: Optional[tuple[ProjectName, ...]] = None  # likewise
    region: Optional[str] = None  # the one that the limits are for

    @cached_property
    def roots(self) -> dict[str, Provider]:
        return {provider.uuid: provider for provider in self.providers if provider.parent_uuid is None}

    @cached_property
    def children(self) -> dict[str, list[Provider]]:
        """By the UUID of their root."""
        children: dict[str, list[Provider]] = {root: [] for root in self.roots}
        for provider in self.providers:
            if provider.parent_uuid:
                children.setdefault(provider.root_uuid, []).append(provider)
        return children

    @cached_property
    def hypervisors_by_root(self) -> dict[str, Hypervisor]:
        return {hypervisor.uuid: hypervisor for hypervisor in self.hypervisors}

    @cached_property
    def roots_by_label(self) -> dict[str, list[Provider]]:
        """By the first label of their own name, and by that of their service's host."""
        found = defaultdict(list)
        for root in self.roots.values():
            found[_first_label(root.name)].append(root)
            if hypervisor := self.hypervisors_by_root.get(root.uuid):
                found[_first_label(hypervisor.service_host)].append(root)
        return dict(found)

    def is_silent(self, root: Provider) -> bool:
        """Whether this compute node may be in a cell that does not answer. Only a hypervisor proves that it is not."""
        node = self.hypervisors_by_root.get(root.uuid)
        return node.service_host in self.silent_hosts if node else bool(self.silent_hosts)


def find_root(cloud: CloudFacts, compute_id: str | None, names: Sequence[str]) -> Provider | None:
    """A host's root provider: by compute_id if it has one, else by its name, its service's host or a short name.

    Several matches by one rule are an error, since a guess could change another host's providers.
    """
    if compute_id:
        return cloud.roots.get(compute_id.strip().lower())
    candidates = (root for name in names for root in cloud.roots_by_label.get(_first_label(name), ()))
    roots = {root.uuid: root for root in candidates if not is_namesake(root.name, names)}
    service_hosts = {key: node.service_host for key in roots if (node := cloud.hypervisors_by_root.get(key))}
    for matches in (
        [root for root in roots.values() if root.name in names],
        [root for root in roots.values() if service_hosts.get(root.uuid) in names],
        [root for root in roots.values() if any(is_same_host(root.name, name) for name in names)],
    ):
        if len(matches) > 1:
            raise GpuError(
                f"A host named {listing(dict.fromkeys(names), 'or')} could be any of the compute nodes "
                f"{listing(sorted(root.name for root in matches))}. Name it as Nova does, or give its compute_id."
            )
        if matches:
            return matches[0]
    return None


def is_same_host(one: str, other: str) -> bool:
    """gpu1.east may be called gpu1, but never gpu1.west."""
    shorter, longer = sorted((one.lower(), other.lower()), key=len)
    return shorter in (longer, _first_label(longer))


def is_namesake(other: str, names: Sequence[str]) -> bool:
    """gpu1.east is another machine than the one that is called both gpu1.west and gpu1."""
    full_names = [name.lower() for name in names if "." in name and _first_label(name) == _first_label(other)]
    return "." in other and bool(full_names) and other.lower() not in full_names


def _first_label(name: str) -> str:
    return name.lower().partition(".")[0]
