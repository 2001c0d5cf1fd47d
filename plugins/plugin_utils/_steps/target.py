"""All that a step can do to one host and to its cloud.

A real run calls the collection's modules for each method, so their guards apply. A preview works on a copy of the
snapshot. Each method raises a GpuError where it fails.
"""

from __future__ import annotations

from collections.abc import Collection, Mapping, Sequence
from dataclasses import dataclass, field
from enum import Enum
from typing import Any, Protocol

from ...module_utils._cloud.bookings import Allocations
from ...module_utils._model.canary import Canary
from ...module_utils._model.cloud import ClassLimit, Server
from ...module_utils._model.errors import GpuError
from ...module_utils._model.hardware import HostFacts
from ...module_utils._model.isolation import IsolationChange
from ...module_utils._model.layout import CardLayout, Mdev
from ...module_utils._model.maintenance import Progress
from ...module_utils._model.nova import NovaChange, Service
from ...module_utils._model.quarantine import Quarantined
from .._config.host_options import Driver
from .._deployers.calling import CallOptions
from .._deployers.change import DeployerChange

FlavorEntry = Mapping[str, Any]  # one of the `flavors` of the module gpu_flavor


@dataclass(frozen=True, kw_only=True)
class ComputeService:
    """How Nova's API finds a host's nova-compute."""

    compute_id: str | None
    names: tuple[str, ...] = ()


@dataclass(frozen=True, kw_only=True)
class NovaEdit:
    change: NovaChange
    services: tuple[Service, ...] = (Service.COMPUTE,)
    restart_stale: bool = False  # also restart a service that started before someone else changed its files
    force: bool = False  # edit the files although another tool has left its traces


class ProviderState(Enum):
    """The states of the module placement_provider."""

    DRAINING = "draining"
    FENCED = "fenced"
    UNFENCED = "unfenced"
    ABSENT = "absent"
    REPORTED = "reported"
    PRESENT = "present"  # with nothing reserved


@dataclass(frozen=True, kw_only=True)
class ProviderChange:
    name: str
    state: ProviderState
    parent: str | None = None
    totals: Mapping[str, int] = field(default_factory=dict)  # by resource class
    traits: tuple[str, ...] = ()


class DeployerError(GpuError):
    """A deployer has failed. No text of it holds a password."""

    def __init__(self, message: str, by_host: Mapping[str, str] | None = None) -> None:
        super().__init__(message)
        self.by_host = by_host or {}  # for the hosts that it blames, by its names for them


class MaintenanceTarget(Protocol):
    """The part of a target that only a drain, a roll and a resumption use."""

    def probe(self) -> HostFacts:
        """Read the host again."""

    def note_progress(self, progress: Progress) -> None: ...

    def check_driver(self, driver: Driver) -> None: ...

    def disable_service(self, service: ComputeService, reason: str) -> None:
        """Also wait until Nova's work on the host has ended, or raise a BusyError."""

    def enable_service(self, service: ComputeService, reason: str) -> None: ...

    def find_server(self, server_id: str) -> Server | None: ...

    def wait_for_servers(self, server_ids: Sequence[str]) -> None: ...

    def migrate(self, server_id: str, service_host: str | None, *, live: bool) -> None:
        """Raise a MoveFailedError if the server has not moved."""

    def end_resize(self, server_id: str, *, confirm: bool) -> None: ...

    def set_power(self, server_ids: Sequence[str], *, on: bool) -> None: ...

    def reset_status(self, server_id: str, status: str) -> None: ...

    def allocations_of(self, server_id: str) -> Allocations: ...

    def rebook(self, server_id: str, providers: Collection[str], wanted: Allocations) -> None: ...

    def boot_canaries(self, canaries: Sequence[Canary]) -> Sequence[Canary]: ...

    def delete_canaries(self) -> None: ...


class Target(Protocol):
    check_mode: bool

    @property
    def maintenance(self) -> MaintenanceTarget: ...

    def read_host(self) -> HostFacts: ...

    def set_up_kernel(self, *, iommu: bool | None, allow_unsafe_interrupts: bool | None) -> None: ...

    def install_driver(self, driver: Driver) -> None: ...

    def install_boot_unit(self, planned_cards: Sequence[CardLayout]) -> None: ...

    def reboot(self) -> None: ...

    def lay_out_cards(self, layouts: Sequence[CardLayout]) -> None: ...

    def record_module_ids(self, gpus: Sequence[str]) -> None: ...

    def split_board(self, gpus: Sequence[str], size: int) -> None: ...

    def release_board(self) -> None: ...

    def create_mdevs(self, mdevs: Sequence[Mdev]) -> None: ...

    def remove_mdevs(self, mdevs: Sequence[Mdev]) -> None: ...

    def record_quarantine(self, records: Sequence[Quarantined]) -> None: ...

    def end_quarantine(self, addresses: Sequence[str]) -> None: ...

    def configure_nova(self, edit: NovaEdit) -> bool:
        """Return whether a service was restarted."""

    def restore_nova_compute(self) -> str | None:
        """Undo the last edit, and return the error that nova-compute had logged."""

    def reload_nova_compute(self) -> None: ...

    def write_deployer_inputs(self, change: DeployerChange) -> None: ...

    def call_deployer(self, changes: Sequence[DeployerChange], options: CallOptions) -> None:
        """For all these hosts, whichever the target's own is. It returns when the deployer has ended."""

    def disable_compute_service(self, service: ComputeService) -> None:
        """Also wait until Nova's work on the host has ended."""

    def enable_compute_service(self, service: ComputeService, *, counts_as_change: bool) -> None:
        """A service that an operator has disabled stays disabled."""

    def wait_for_heartbeat(self, service: ComputeService) -> None: ...

    def wait_for_cloud(self) -> None: ...

    def change_providers(self, changes: Sequence[ProviderChange], *, temporary: bool = False) -> None: ...

    def release_allocations(self, consumers: Sequence[str], root: str) -> None: ...

    def set_flavors(self, entries: Sequence[FlavorEntry]) -> None: ...

    def change_isolation(self, change: IsolationChange) -> None: ...

    def set_limits(self, resource_class: str, limits: Sequence[ClassLimit]) -> None:
        """These replace the collection's limits on the class. Those of others stay."""

    def delete_classes_and_traits(self, classes: Sequence[str], traits: Sequence[str]) -> None: ...

    def remove_traces(self, *, keeps_kernel_settings: bool) -> None: ...

    def retire_service(self, service: ComputeService, root: str, unit: str | None) -> None: ...
