"""One boot as the scheduler gets it, the nodes that it may go to, and what can limit it there."""

from __future__ import annotations

from dataclasses import dataclass
from enum import Enum

from ....module_utils._model.cloud import Flavor, Hypervisor, Provider
from ....module_utils._model.inquiry import Image
from ..._nova.guest_topology import Properties
from ..compute_host import ComputeHost


class Cause(Enum):
    """In the order in which a request meets them, so that a later one belongs to a host that came closer."""

    ACCESS = "access"
    QUOTA = "quota"
    REQUEST = "request"
    NO_GPU = "no-gpu"
    POOL_FULL = "pool-full"
    HOST_DISABLED = "host-disabled"
    CPU = "cpu"
    RAM = "ram"
    DISK = "disk"
    RESOURCE = "resource"
    TRAIT = "trait"
    AGGREGATE = "aggregate"
    FILTER = "filter"
    HUGE_PAGES = "huge-pages"
    NUMA = "numa"
    NOT_MIGRATABLE = "not-migratable"
    FINDING = "finding"
    UNKNOWN = "unknown"
    FITS_NOW = "fits-now"
    NO_FAILURE = "no-failure"

    @property
    def rank(self) -> int:
        return _RANKS[self]


_RANKS = {cause: rank for rank, cause in enumerate(Cause)}


@dataclass(frozen=True, kw_only=True)
class BootRequest:
    flavor: Flavor
    project_id: str | None = None  # None for any project
    image: Image | None = None
    zone: str | None = None
    is_from_volume: bool = False

    @property
    def properties(self) -> Properties:
        return self.image.properties if self.image else {}


@dataclass(frozen=True, kw_only=True)
class ComputeNode:
    root: Provider
    hypervisor: Hypervisor | None
    host: ComputeHost | None = None  # None where only the APIs tell of it

    @classmethod
    def of(cls, host: ComputeHost) -> ComputeNode:
        return cls(root=host.root, hypervisor=host.cloud.hypervisors.get(host.root.uuid), host=host)

    @property
    def service_host(self) -> str:
        return self.hypervisor.service_host if self.hypervisor else self.root.name


@dataclass(frozen=True)
class Limit:
    """How many more servers one link lets through. The words hold where that is none."""

    cause: Cause
    count: int
    text: str
    fix: str


@dataclass(frozen=True)
class Doubt:
    """Something that may lower a count, and that was not modelled or not read."""

    what: str
