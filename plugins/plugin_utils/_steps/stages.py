"""A run as lists of steps. Every host ends a stage before any host of its batch begins the next."""

from __future__ import annotations

from collections.abc import Iterator, Mapping
from dataclasses import dataclass, field
from enum import Enum

from .step import Step


class Stage(Enum):
    """The stages in the order in which a run takes them. Each is one task of a role, but for the deployer's."""

    REPAIR = "repair"
    HARDWARE = "hardware"  # it goes in rounds, with a new plan after each
    COMPUTE = "compute"
    DEPLOYER = "deployer"  # one call for the whole batch, after which the hardware stage may have more to do
    PLACEMENT = "placement"
    CONTROLLER = "controller"
    CONTROLLER_DEPLOYER = "controller-deployer"
    FLAVORS = "flavors"  # it runs once, for the whole cloud
    CLEAN_UP = "clean-up"  # of a host that leaves


class PendingReason(Enum):
    REBOOT = "reboot"
    CARD_RESET = "card-reset"
    TYPES_HIDDEN = "types-hidden"
    CELL_DOWN = "cell-down"
    UNSAFE_RESTART = "unsafe-restart"  # Nova's files have an error from before, or cannot be found
    WITHDRAWAL = "withdrawal"  # someone else must take devices out of Nova before the cards change
    DEPLOYER = "deployer"  # someone else must apply the settings
    NOVA_MISSING = "nova-missing"
    NOVA_STOPPED = "nova-stopped"
    NOT_IN_PLACEMENT = "not-in-placement"
    OTHER_HOSTS = "other-hosts"


_OF_ONE_CARD = (PendingReason.CARD_RESET, PendingReason.TYPES_HIDDEN)
_OF_HARDWARE = (
    *_OF_ONE_CARD,
    PendingReason.REBOOT,
    PendingReason.CELL_DOWN,
    PendingReason.UNSAFE_RESTART,
    PendingReason.WITHDRAWAL,
)


@dataclass(frozen=True)
class Pending:
    """Why a host waits. It is safe meanwhile, and a later run carries on."""

    reason: PendingReason
    text: str

    @property
    def holds_up_only_a_card(self) -> bool:
        return self.reason in _OF_ONE_CARD

    @property
    def is_for_the_deployer(self) -> bool:
        return self.reason in (PendingReason.WITHDRAWAL, PendingReason.DEPLOYER)

    @property
    def holds_up_hardware(self) -> bool:
        return self.reason in _OF_HARDWARE


@dataclass(frozen=True, kw_only=True)
class HostSteps:
    by_stage: Mapping[Stage, tuple[Step, ...]] = field(default_factory=dict)
    changes_cards: bool = False  # while it does, Nova must not be given the host's final settings
    pending: tuple[Pending, ...] = ()
    held: tuple[str, ...] = ()  # a sentence for each card that guests keep from changing
    refusal: str | None = None  # why the host has no plan, where that holds up no other host

    def of(self, stage: Stage) -> tuple[Step, ...]:
        return self.by_stage.get(stage, ())

    def __iter__(self) -> Iterator[Step]:
        return (step for stage in Stage for step in self.of(stage))


@dataclass(frozen=True, kw_only=True)
class FleetSteps:
    hosts: Mapping[str, HostSteps] = field(default_factory=dict)
    cloud: HostSteps = HostSteps()  # the steps that belong to no host

    def of_host(self, name: str) -> HostSteps:
        return self.hosts.get(name, HostSteps())
