"""What a run is to do with one host, and what it has done there so far."""

from __future__ import annotations

from dataclasses import dataclass, field
from enum import Enum

from ...module_utils._model.cloud import Hypervisor
from ...module_utils._model.hardware import HostFacts
from ...module_utils._model.maintenance import DRAIN_REASON, ROLL_REASON, Phase, Progress
from .._config.host_options import Driver
from .._config.moves import Move
from .._steps.deployer import CallDeployer
from .._steps.servers import EndMove
from .._steps.step import Step
from .._steps.target import ComputeService
from .placing import FailedMove


class Purpose(Enum):
    """By the name of its playbook."""

    DRAIN = "drain"
    RESUME = "resume"
    MAINTAIN = "maintain"
    PROVISION = "provision"

    @property
    def reboots(self) -> bool:
        return self in (Purpose.MAINTAIN, Purpose.PROVISION)


@dataclass(frozen=True, kw_only=True)
class Work:
    """What a host's variables ask for."""

    moves: tuple[Move, ...] = ()
    driver: Driver | None = None
    tasks: str | None = None  # the operator's file
    sets_kernel_arguments: bool = False
    aim: str = "finish the maintenance"  # of the reboot
    obstacle: str | None = None  # what the check of the driver has found
    deployer_call: CallDeployer | None = None  # as it was needed before the roll
    leaves_withdrawal: bool = False  # the deployer's inputs hold one, which only provision applies


@dataclass(frozen=True, kw_only=True)
class Round:
    """The host's own steps come before the moves."""

    steps: tuple[Step, ...] = ()
    moves: tuple[EndMove, ...] = ()

    def __bool__(self) -> bool:
        return bool(self.steps or self.moves)


@dataclass(kw_only=True)
class Turn:
    name: str
    purpose: Purpose
    work: Work
    service: ComputeService
    progress: Progress  # as the host has it, or gets it when the roll begins
    is_controller: bool = False
    is_disabled_by_us: bool = False
    disabled_by_others: str | None = None  # their reason, which keeps the host out of service
    ends_roll: bool = False  # for a resumption, whether it covers all hosts of the roll that it finds
    has_rebooted: bool = False  # in this roll, which may have begun in an earlier run
    has_begun: bool = False

    round: Round = field(default_factory=Round)
    rounds: int = 0
    failed_moves: list[FailedMove] = field(default_factory=list)
    awaited: set[str] = field(default_factory=set)  # the ids of servers
    ended_moves: set[str] = field(default_factory=set)
    blockers: list[str] = field(default_factory=list)  # why the host cannot be emptied
    skipped_because: str | None = None  # as found before the roll, or by an earlier run of it
    staying: list[str] = field(default_factory=list)  # the servers that do not run, and remain on the host
    failure: str | None = None
    pending: str | None = None  # why the deployer has not applied its inputs
    done: list[Step] = field(default_factory=list)

    @property
    def is_going_on(self) -> bool:
        """Whether the host is still on its way to being empty and rebooted."""
        return self.has_begun and not (self.failure or self.blockers or self.has_rebooted)

    @property
    def needs_round(self) -> bool:
        if self.purpose is Purpose.RESUME:
            return bool(self.progress.moving) and not (self.failure or self.blockers)
        return self.is_going_on

    @property
    def needs_deployer(self) -> bool:
        return bool(self.work.deployer_call) and self.has_rebooted and not (self.failure or self.blockers)

    @property
    def needs_tasks(self) -> bool:
        return self.is_going_on and self.progress.phase in (Phase.DRAINING, Phase.EMPTY)


def has_rebooted(progress: Progress, facts: HostFacts) -> bool:
    return progress.phase is Phase.REBOOTING and bool(facts.kernel and facts.kernel.boot_id != progress.boot_id)


def reason_of_others(service: Hypervisor | None) -> str | None:
    """None unless someone else has disabled the service."""
    if service is None or service.enabled or service.paused or service.disabled_reason in (DRAIN_REASON, ROLL_REASON):
        return None
    return repr(service.disabled_reason) if service.disabled_reason else "no reason was given"
