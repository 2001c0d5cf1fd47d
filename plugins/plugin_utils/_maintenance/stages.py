"""What one host goes through in a drain, a roll or a resumption. Each stage is one task of a role.

A stage first notes on the host what it is about to do, so that the next run can carry on after a kill.
"""

from __future__ import annotations

from collections.abc import Callable
from dataclasses import dataclass, replace
from enum import Enum
from typing import Any, Protocol

from ...module_utils._model.errors import BusyError, GpuError, MoveFailedError
from ...module_utils._model.hardware import HostFacts
from ...module_utils._model.maintenance import DRAIN_REASON, ROLL_REASON, Phase, Progress
from .._audit.outcome import AuditPolicy
from .._fleet.compute_host import ComputeHost
from .._fleet.snapshot import Snapshot
from .._fleet.unknown import Unknown
from .._steps.host import InstallBootUnit, InstallDriver, Reboot, SetUpKernel
from .._steps.servers import EndMove, RevertedError, StartServers
from .._steps.service import AwaitService, CheckDriver, DisableService, EnableService, NoteProgress
from .._steps.step import Step
from .canary import TryCanaries
from .health import as_earlier, complaints, errors_of, fleet_around
from .placing import FailedMove
from .readiness import must_install, obstacles_to_reboot
from .turn import Purpose, Turn, has_rebooted, reason_of_others

_COMPLAINTS_SHOWN = 5


class TurnStage(Enum):
    BEGIN = "begin"  # for all hosts of a roll at once
    DISABLE = "disable"
    READ = "read"  # before each round of moves is planned
    DRAIN = "drain"  # the host's own steps of that round
    EMPTY = "empty"  # before the operator's tasks
    DRIVER = "driver"
    REBOOT = "reboot"
    RESUME = "resume"
    END = "end"  # for all hosts of a roll at once


class Site(Protocol):
    """One host, and the cloud."""

    def take(self, step: Step) -> None: ...

    def probe(self) -> HostFacts:
        """Read the host again."""

    def snapshot(self) -> Snapshot:
        """The cloud as it is now, with the hosts as they were last read."""


@dataclass(frozen=True, kw_only=True)
class Checks:
    policy: AuditPolicy
    canary_flavors: tuple[str, ...] | None = None  # None for no canaries, and empty for all flavors


class Stages:
    def __init__(self, turn: Turn, site: Site, checks: Checks) -> None:
        self._turn, self._site, self._checks = turn, site, checks

    def run(self, stage: TurnStage) -> None:
        """A failure is kept in the turn, so that the other hosts of the batch come back into service first."""
        self._guarded(getattr(self, f"_{stage.value}"))

    def move(self, step: EndMove) -> None:
        """The site is that of the move's destination."""
        self._guarded(lambda: self._move(step))

    def _guarded(self, work: Callable[[], None]) -> None:
        if self._turn.failure:
            return
        try:
            work()
        except BusyError as error:
            self._turn.blockers.append(str(error))
        except (GpuError, Unknown) as error:
            self._turn.failure = str(error)

    def _begin(self) -> None:
        self._note(self._turn.progress)

    def _disable(self) -> None:
        turn = self._turn
        turn.has_begun = True
        progress = turn.progress
        if not progress.is_out_of_service:
            if turn.purpose is Purpose.PROVISION and (obstacle := self._objection_to_driver()):
                turn.blockers.append(obstacle)
                return
            errors = errors_of(self._host().fleet, self._checks.policy)
            progress = replace(progress, earlier_errors=as_earlier(errors))
        if turn.purpose is Purpose.DRAIN:
            self._note(replace(progress, is_drained=True))
        else:
            phase = progress.phase if progress.phase.is_under_way else Phase.DRAINING
            self._note(replace(progress, phase=phase))
        self._take(DisableService(service=turn.service, reason=self._reason))

    def _objection_to_driver(self) -> str | None:
        driver = self._turn.work.driver
        try:
            if driver and must_install(self._site.probe(), driver):
                self._take(CheckDriver(driver=driver))
        except GpuError as error:
            return str(error)
        return None

    def _read(self) -> None:
        if self._turn.needs_round:
            self._forget_ended_moves()
            self._site.probe()

    def _forget_ended_moves(self) -> None:
        """A later run would take them for moves that a killed run has left."""
        progress = self._turn.progress
        unfinished = tuple(each for each in progress.moving if each.id not in self._turn.ended_moves)
        if unfinished != progress.moving:
            self._note(replace(progress, moving=unfinished))

    def _drain(self) -> None:
        for step in self._turn.round.steps:
            self._take(step)

    def _move(self, step: EndMove) -> None:
        turn = self._turn
        if step not in turn.round.moves or turn.blockers:
            return
        try:
            self._take(step)
            turn.ended_moves.add(step.server.id)
        except MoveFailedError as error:
            turn.failed_moves.append(
                FailedMove(
                    server_id=step.server.id,
                    move=step.move,
                    destination=step.destination.label,
                    reason=str(error),
                    was_reverted=isinstance(error, RevertedError),
                )
            )
            # Nova may have left the server in error, which only the next round can mend.
            turn.round = replace(turn.round, moves=())

    def _empty(self) -> None:
        if self._turn.needs_tasks:
            self._note(replace(self._turn.progress, phase=Phase.EMPTY, moving=()))

    def _driver(self) -> None:
        turn, work = self._turn, self._turn.work
        if not turn.is_going_on:
            return
        if turn.needs_tasks:
            self._note(replace(turn.progress, phase=Phase.TASKS_DONE))
        facts = self._site.probe()
        if work.sets_kernel_arguments:
            self._take(SetUpKernel(turns_iommu_on=True, allow_unsafe_interrupts=None))
        if work.driver and must_install(facts, work.driver):
            self._take(InstallDriver(driver=work.driver))
        if facts.boot_unit and facts.boot_unit.outdated:
            self._take(InstallBootUnit())

    def _reboot(self) -> None:
        turn = self._turn
        if not turn.is_going_on:
            return
        facts = self._site.probe()
        running = (f"The {domain} has been started meanwhile." for domain in facts.libvirt.domains if domain.running)
        if obstacle := next(running, None) or next(obstacles_to_reboot(facts, driver_comes=False), None):
            raise GpuError(f"It was not rebooted. {obstacle}")
        boot_id = facts.kernel.boot_id if facts.kernel else None
        self._note(replace(turn.progress, phase=Phase.REBOOTING, boot_id=boot_id, moving=()))
        self._take(Reboot(aim=turn.work.aim, is_controller=turn.is_controller))
        turn.has_rebooted = True

    def _resume(self) -> None:
        turn, progress = self._turn, self._turn.progress
        if turn.blockers:
            self._put_back()
            return
        is_out = progress.is_out_of_service or progress.stopped or turn.is_disabled_by_us
        if is_out:
            self._take(AwaitService(service=turn.service))
            self._require_health()
        if is_out and (turn.purpose is Purpose.RESUME or not progress.is_drained):
            self._return_to_service()
        self._note(self._progress_after(Phase.DONE))

    def _put_back(self) -> None:
        """A host that cannot be emptied returns to service, unless work on it has begun."""
        turn = self._turn
        if turn.purpose is Purpose.RESUME or turn.progress.phase not in (Phase.WAITING, Phase.DRAINING):
            raise GpuError(f"It is not empty, so it stays as it is. {' '.join(turn.blockers)}")
        if turn.progress.phase is Phase.DRAINING and not turn.progress.is_drained:
            self._start_guests()
            self._take(EnableService(service=turn.service, reason=self._reason))
        self._note(self._progress_after(Phase.SKIPPED))

    def _return_to_service(self) -> None:
        turn = self._turn
        if self._start_guests():
            self._require_health()
        if turn.disabled_by_others:
            return
        self._take(EnableService(service=turn.service, reason=self._reason))
        flavors = self._checks.canary_flavors
        if flavors is None:
            return
        try:
            snapshot = fleet_around(self._site.snapshot(), [turn.name]).snapshot
            self._take(TryCanaries(host=turn.name, flavors=flavors, snapshot=snapshot))
        except GpuError:
            self._take(DisableService(service=turn.service, reason=self._reason))
            raise

    def _start_guests(self) -> bool:
        """Returns whether there were any. One that its owner has started, shelved or deleted is left alone."""
        stopped = self._turn.progress.stopped
        if not stopped:
            return False
        known = self._host().cloud.servers
        servers = tuple(
            known[each] for each in stopped if each in known and known[each].status in ("SHUTOFF", "ACTIVE")
        )
        if due := tuple(server for server in servers if server.status == "SHUTOFF" or server.task_state):
            self._take(StartServers(servers=due))
        self._note(replace(self._turn.progress, stopped=()))
        return bool(due)

    def _require_health(self) -> None:
        turn = self._turn
        self._site.probe()
        # An old installer needs two reboots, and provision goes on with the second by itself.
        driver = turn.work.driver.version if turn.work.driver and turn.purpose is Purpose.MAINTAIN else None
        host = self._host()
        if host.is_in_placement:
            turn.disabled_by_others = reason_of_others(host.cloud.hypervisors.get(host.root.uuid))
        found = list(complaints(host, turn.progress.earlier_errors, self._checks.policy, driver))
        if found:
            more = [f"The audit has {len(found) - _COMPLAINTS_SHOWN} more."] if len(found) > _COMPLAINTS_SHOWN else []
            raise GpuError(" ".join(["It is not healthy.", *found[:_COMPLAINTS_SHOWN], *more]))

    def _end(self) -> None:
        self._note(self._without_roll())

    def _progress_after(self, phase: Phase) -> Progress:
        turn, progress = self._turn, self._turn.progress
        work: dict[str, Any] = {"roll": progress.roll, "driver": progress.driver, "tasks": progress.tasks}
        if turn.purpose is Purpose.PROVISION:
            return self._without_roll()
        if turn.purpose is Purpose.MAINTAIN:
            return replace(self._without_roll(), **work, phase=phase, skipped_because=" ".join(turn.blockers) or None)
        if progress.roll is None or turn.ends_roll:
            return Progress()
        # The roll goes on when it is run again, and must not reboot this host a second time.
        if progress.phase.has_ended:
            return replace(progress, is_drained=False, moving=(), earlier_errors=())
        phase = Phase.DONE if has_rebooted(progress, self._site.probe()) else Phase.WAITING
        return Progress(**work, phase=phase)

    def _without_roll(self) -> Progress:
        progress = self._turn.progress
        if not progress.is_drained:
            return Progress()
        return Progress(is_drained=True, stopped=progress.stopped, earlier_errors=progress.earlier_errors)

    @property
    def _reason(self) -> str:
        return ROLL_REASON if self._turn.purpose.reboots else DRAIN_REASON

    def _host(self) -> ComputeHost:
        return fleet_around(self._site.snapshot(), [self._turn.name]).computes_by_name[self._turn.name]

    def _note(self, progress: Progress) -> None:
        self._take(NoteProgress(progress=progress))

    def _take(self, step: Step) -> None:
        self._site.take(step)
        if isinstance(step, NoteProgress):
            self._turn.progress = step.progress
        else:
            self._turn.done.append(step)
