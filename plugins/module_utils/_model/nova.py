"""Nova's GPU options on one host: what its services read, and a change to them."""

from __future__ import annotations

from dataclasses import dataclass, field
from enum import Enum
from typing import Any, Optional

PACKAGES = "packages"
JUJU, PUPPET, SUNBEAM = "juju", "puppet", "sunbeam"
OTHER_DEPLOYER = "other"  # nova-compute runs under no known unit or container, as in a pod
OPENSTACK_HELM = "openstack_helm"  # its charts, also where Atmosphere deploys them
# Nova runs in a pod or a snap, so `packages` cannot be meant even where the operator names it.
NEVER_EDITED = (OTHER_DEPLOYER, SUNBEAM, OPENSTACK_HELM)


class Service(Enum):
    COMPUTE = "compute"
    API = "api"
    SCHEDULER = "scheduler"
    CONDUCTOR = "conductor"
    PLACEMENT = "placement"

    @property
    def program(self) -> str:
        return "Placement" if self is Service.PLACEMENT else f"nova-{self.value}"


@dataclass(frozen=True)
class MdevSection:
    """An enabled mdev type, with the options of its own section."""

    type: str
    device_addresses: tuple[str, ...] = ()  # as typed: Nova does not normalise them
    mdev_class: Optional[str] = None
    max_instances: Optional[int] = None


@dataclass(frozen=True)
class Settings:
    """The values that one service ends up with, after all its files and old spellings."""

    device_specs: tuple[str, ...] = ()  # one for each line, unparsed, since it may be invalid
    aliases: tuple[str, ...] = ()
    mdev_types: tuple[MdevSection, ...] = ()
    report_in_placement: bool = False
    pci_in_placement: bool = False
    enabled_filters: Optional[tuple[str, ...]] = None  # None stands for Nova's defaults
    placement_limits: dict[str, str] = field(default_factory=dict)  # Placement's options for wide trees, where set
    machine_types: tuple[str, ...] = ()  # hw_machine_type, such as x86_64=q35


@dataclass(frozen=True)
class OptionLine:
    """A GPU option, or a near miss of one, as it is typed."""

    file: str  # or $NAME, for a variable of the environment
    line: int
    section: str
    name: str
    value: Optional[str] = None  # withheld for a near miss, which could be anything


@dataclass(frozen=True)
class RejectedValue:
    """A value in effect that oslo.config refuses as soon as the service asks for it."""

    line: OptionLine
    reason: str


@dataclass(frozen=True)
class ServiceConfig:
    service: Service
    files: tuple[str, ...] = ()  # in the order in which it reads them
    settings: Settings = field(default_factory=Settings)
    lines: tuple[OptionLine, ...] = ()
    unit: Optional[str] = None
    running: Optional[bool] = None  # None without systemd
    restart_pending: bool = False  # the collection wrote its options, and it has not restarted since
    error: Optional[str] = None  # why its files could not be read
    rejected: tuple[RejectedValue, ...] = ()  # of the options that it uses; `settings` does without them
    stale: bool = False  # it started before its files last changed, whoever changed them
    malformed: Optional[str] = None  # as file:line, where `error` is a line that the service cannot parse either
    overrides: tuple[OptionLine, ...] = ()  # from its environment. They are part of `settings`, and not of `lines`
    without_unit: bool = False  # its process runs under no known unit, so the collection cannot restart it
    scheduling: Optional[dict[str, str]] = None  # the options that only limit where servers go, by name, where set


@dataclass(frozen=True)
class NovaHost:
    version: Optional[str] = None
    deployer: Optional[str] = None  # as detected
    compute_id: Optional[str] = None  # the root provider's UUID, from Nova 27
    services: tuple[ServiceConfig, ...] = ()  # a control service has one for each unit that runs it

    def config(self, service: Service) -> ServiceConfig | None:
        return next((config for config in self.services if config.service is service), None)


@dataclass(frozen=True)
class NovaChange:
    """What must and must not be set. All else stays. Each service gets the options that it reads."""

    device_specs: tuple[dict[str, Any], ...] = ()
    remove_device_specs: tuple[dict[str, Any], ...] = ()  # compared as JSON values
    aliases: tuple[dict[str, Any], ...] = ()  # they replace every alias of their names
    remove_aliases: tuple[str, ...] = ()
    mdev_types: tuple[MdevSection, ...] = ()  # enabled, each with exactly this section
    remove_mdev_types: tuple[str, ...] = ()
    report_in_placement: Optional[bool] = None
    pci_in_placement: Optional[bool] = None
    filters: tuple[str, ...] = ()  # added to those in effect
    placement_limits: bool = False  # sets those that the operator has not
    remove_flags: tuple[str, ...] = ()  # report_in_placement or pci_in_placement, of which no line is left
    machine_types: tuple[str, ...] = ()  # all of hw_machine_type
