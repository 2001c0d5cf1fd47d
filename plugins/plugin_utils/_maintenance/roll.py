"""Which hosts a run takes out of service, in which batches, and how far an earlier run has come with them."""

from __future__ import annotations

from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass, field, replace
from itertools import chain, repeat
from pathlib import Path

from ...module_utils._model.errors import GpuError
from ...module_utils._model.maintenance import DRAIN_REASON, ROLL_REASON, Phase, Roll
from ...module_utils._model.wording import listing
from .._fleet.compute_host import ComputeHost
from .._fleet.fleet import Fleet
from .._fleet.unknown import Unknown
from .._steps.target import ComputeService
from .readiness import must_install, obstacles_to_reboot
from .turn import Purpose, Turn, Work, has_rebooted, reason_of_others

Sizes = Sequence[int | str]  # as in a play's `serial`


@dataclass(kw_only=True)
class Schedule:
    purpose: Purpose
    hosts: list[str] = field(default_factory=list)  # all that have a turn, also those that need no batch any more
    batches: list[list[str]] = field(default_factory=list)
    left_out: dict[str, str] = field(default_factory=dict)  # why each of the others cannot have one
    carries_on: Roll | None = None
    is_carried: bool = True  # whether the forecast empties every host
    done_earlier: list[str] = field(default_factory=list)  # by the runs that this one carries on

    @property
    def order(self) -> list[str]:
        return [name for batch in self.batches for name in batch]

    def after(self, name: str) -> list[str]:
        """The hosts whose turn comes later."""
        return self.order[self.order.index(name) + 1 :]


def schedule(
    fleet: Fleet, purpose: Purpose, works: Mapping[str, Work], *, sizes: Sizes | None, now: str
) -> tuple[Schedule, dict[str, Turn]]:
    """`works` has the hosts in order. Without `sizes`, they are one batch."""
    _require_whole_cloud(fleet)
    result, turns = Schedule(purpose=purpose), {}
    for name, work in works.items():
        try:
            turns[name] = _turn(fleet.computes_by_name[name], purpose, work)
        except Unknown as reason:
            result.left_out[name] = fleet.computes_by_name[name].record.error or str(reason)
    result.hosts = list(turns)
    if purpose.reboots and turns:
        _refuse_other_roll(fleet, turns)
        result.carries_on = _join_roll(fleet, list(turns.values()), Roll(now, purpose.value, tuple(turns)))
        result.done_earlier = [name for name, turn in turns.items() if turn.progress.phase is Phase.DONE]
    elif purpose is Purpose.RESUME:
        for turn in turns.values():
            members = fleet.computes_by_name.keys() & set(turn.progress.roll.hosts if turn.progress.roll else ())
            turn.ends_roll = members <= works.keys()
    due = [turn for turn in turns.values() if not (purpose.reboots and turn.progress.phase.has_ended)]
    # A host that a killed run left out of service comes back before another goes.
    due.sort(key=lambda turn: not turn.progress.phase.is_under_way)
    result.batches = list(_batches(due, sizes, len(turns))) if sizes else [[turn.name for turn in due]] if due else []
    return result, turns


def _require_whole_cloud(fleet: Fleet) -> None:
    try:
        fleet.cloud.require("providers", "hypervisors", "servers", "migrations")
    except Unknown as reason:
        raise GpuError(f"Guests can be moved and started only while all of the cloud answers. {reason}") from None


def _turn(host: ComputeHost, purpose: Purpose, work: Work) -> Turn:
    host.domains, host.settings  # noqa: B018 - each raises where it is not known
    hypervisor = host.cloud.hypervisors.get(host.root.uuid)
    if hypervisor is None:
        raise Unknown("Nova does not list the host as a hypervisor.")
    if not hypervisor.up and purpose is not Purpose.RESUME and not host.facts.maintenance.is_out_of_service:
        raise Unknown("Its nova-compute is down, so no guest can move. Start it, and run again.")
    return Turn(
        name=host.name,
        purpose=purpose,
        work=work,
        service=ComputeService(compute_id=host.nova.compute_id, names=tuple(host.survey.host_names)),
        progress=host.facts.maintenance,
        is_controller=host.record.is_controller,
        is_disabled_by_us=hypervisor.disabled_reason in (DRAIN_REASON, ROLL_REASON),
        disabled_by_others=reason_of_others(hypervisor),
    )


def _refuse_other_roll(fleet: Fleet, turns: Mapping[str, Turn]) -> None:
    """Such a host may be the sign that the maintenance breaks hosts, and it holds some of the spare capacity."""
    own = {fleet.computes_by_name[name].root.uuid for name in turns}
    nodes = (node for node in fleet.cloud.hypervisors.values() if node.uuid not in own)
    if others := [node.service_host for node in nodes if node.disabled_reason == ROLL_REASON]:
        raise GpuError(
            f"An unfinished roll has disabled {listing(others)}, which this run does not cover or cannot read. "
            "Include that host, or return it with gpufleet.compute.resume. To go on without it, run "
            f"`openstack compute service set --disable --disable-reason TEXT {others[0]} nova-compute`."
        )


def _join_roll(fleet: Fleet, turns: Sequence[Turn], new: Roll) -> Roll | None:
    """Put each host into the roll, and return that if it is one of an earlier run."""
    rolls = {turn.progress.roll for turn in turns}
    earlier = max((roll for roll in rolls if roll and roll.playbook == new.playbook), key=_began, default=None)
    noted = [turn.progress.phase for turn in turns if earlier and turn.progress.roll == earlier]
    # All hosts get a record before the first has its turn. So a run that left only these was killed as it cleared them.
    was_ending = bool(noted) and all(phase.has_ended for phase in noted)
    for turn in turns:
        facts, progress = fleet.computes_by_name[turn.name].facts, turn.progress
        driver = turn.work.driver.version if turn.work.driver else None
        tasks = Path(turn.work.tasks).name if turn.work.tasks else None
        is_other_work = driver not in (None, progress.driver) or tasks not in (None, progress.tasks)
        if was_ending and earlier and progress.roll is None and turn.name in earlier.hosts:
            progress = replace(progress, phase=Phase.DONE)
        elif progress.roll is None or progress.roll.playbook != new.playbook or is_other_work:
            phase = Phase.DRAINING if progress.phase.is_under_way else Phase.WAITING
            progress = replace(progress, phase=phase, boot_id=None, skipped_because=None)
        turn.progress = replace(
            progress, roll=earlier or new, driver=driver or progress.driver, tasks=tasks or progress.tasks
        )
        turn.has_rebooted = has_rebooted(turn.progress, facts)
        if turn.progress.phase is Phase.WAITING:
            obstacles = obstacles_to_reboot(facts, driver_comes=must_install(facts, turn.work.driver))
            if obstacle := turn.work.obstacle or next(obstacles, None):
                turn.progress = replace(turn.progress, phase=Phase.SKIPPED, skipped_because=obstacle)
        turn.skipped_because = turn.progress.skipped_because
    return earlier


def _began(roll: Roll) -> str:
    return roll.began


def _batches(turns: Sequence[Turn], sizes: Sizes, total: int) -> Iterator[list[str]]:
    """The last size holds for all further batches. A controller goes alone, because the others need the cloud."""
    counts = [size if isinstance(size, int) else max(total * int(size.removesuffix("%")) // 100, 1) for size in sizes]
    waiting = list(turns)
    for count in chain(counts, repeat(counts[-1])):
        if not waiting:
            return
        batch = (
            waiting[:1] if waiting[0].is_controller else [turn for turn in waiting if not turn.is_controller][:count]
        )
        names = [turn.name for turn in batch]
        waiting = [turn for turn in waiting if turn.name not in names]
        yield names
