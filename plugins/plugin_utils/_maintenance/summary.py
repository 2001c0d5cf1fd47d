"""The last words of a drain, a roll or a resumption."""

from __future__ import annotations

from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass

from ...module_utils._model.wording import counted, listing, some_hosts
from .._config.moves import Move
from .._steps.deployer import CallDeployer
from .._steps.host import Reboot
from .._steps.servers import EndMove, StartServers, StopServers
from .._steps.service import EnableService
from .roll import Schedule
from .turn import Purpose, Turn


@dataclass(frozen=True)
class RollSummary:
    schedule: Schedule
    turns: Mapping[str, Turn]

    @property
    def failures(self) -> dict[str, str]:
        """Of the hosts that stay out of service against the run's intention."""
        return {name: text for name, turn in self.turns.items() if (text := _failure(turn))}

    @property
    def unfinished(self) -> dict[str, list[str]]:
        """The hosts that could not be emptied or read, with the reasons."""
        found = {name: [reason] for name, reason in self.schedule.left_out.items()}
        for name, turn in self.turns.items():
            if turn.blockers and not turn.failure:
                found[name] = turn.blockers
            elif turn.skipped_because:
                found[name] = [turn.skipped_because]
        return found

    @property
    def pending(self) -> dict[str, list[str]]:
        """The hosts for which the deployer was called in vain, with the reasons."""
        return {name: [turn.pending] for name, turn in self.turns.items() if turn.pending}

    @property
    def rebooted(self) -> list[str]:
        return self._that_took(Reboot)

    @property
    def next_after_preview(self) -> str:
        if self.schedule.is_carried:
            return "to carry this out, run the same command without --check."
        return "allow more in gpu_drain_moves, or make room. Without --check, the run does as much as it can."

    def lines(self) -> list[str]:
        return [*self.what_happened(), f"Next: {self._next()}"]

    def what_happened(self) -> Iterator[str]:
        steps = [step for turn in self.turns.values() for step in turn.done]
        moves = [step.move for step in steps if isinstance(step, EndMove)]
        stopped = sum(len(step.servers) for step in steps if isinstance(step, StopServers))
        started = sum(len(step.servers) for step in steps if isinstance(step, StartServers))
        yield (
            f"Guests: {moves.count(Move.LIVE)} moved live, {moves.count(Move.COLD)} moved cold, "
            f"{stopped} stopped and {started} started."
        )
        if self.schedule.purpose.reboots:
            yield f"Rebooted: {some_hosts(self.rebooted)}."
        if applied := self._that_took(CallDeployer):
            yield f"The deployer has applied its inputs on: {some_hosts(applied)}."
        if self.schedule.purpose is Purpose.DRAIN:
            yield from self._drained()
        else:
            others = {name: [turn.disabled_by_others] for name, turn in self.turns.items() if turn.disabled_by_others}
            kept_out = {*self.failures, *others}
            returned = [name for name in self._that_took(EnableService) if name not in kept_out]
            yield f"Returned to service: {some_hosts(returned)}."
            yield from _section("Disabled by someone else, and left so:", others)
        if roll := self.schedule.carries_on:
            yield f"Done earlier, in the roll that began at {roll.began}: {some_hosts(self.schedule.done_earlier)}."
        yield from _section("Not drained:" if self.schedule.purpose is Purpose.DRAIN else "Skipped:", self.unfinished)
        yield from _section("Pending:", self.pending)
        yield from _section("Failed, and still disabled:", {name: [text] for name, text in self.failures.items()})
        for name, turn in self.turns.items():
            if turn.progress.stopped:
                known = {
                    each.id: each.name for step in turn.done if isinstance(step, StopServers) for each in step.servers
                }
                servers = (f"{known[each]!r} ({each})" if each in known else each for each in turn.progress.stopped)
                yield f"Stopped by the drain of {name}, until that is resumed: {listing(servers)}."
        waiting = [name for name in self.schedule.order if not self.turns[name].has_begun]
        if self.failures and waiting and self.schedule.purpose.reboots:
            yield f"Not begun: {some_hosts(waiting)}."

    def _drained(self) -> Iterator[str]:
        drained = [name for name in self.turns if name not in self.unfinished and name not in self.failures]
        yield f"Drained, with no guest running: {some_hosts(drained)}."
        for name in drained:
            if staying := self.turns[name].staying:
                yield f"Still on {name}, and not running: {counted(len(staying), 'server')}."

    def _that_took(self, kind: type) -> list[str]:
        return [name for name, turn in self.turns.items() if any(isinstance(step, kind) for step in turn.done)]

    def _next(self) -> str:
        purpose = self.schedule.purpose
        again = f"run gpufleet.compute.{purpose.value} again"
        if self.failures and purpose is Purpose.RESUME:
            return f"remove the cause, or accept the finding in gpu_audit_ignore, and {again}."
        if self.failures:
            back = f"gpufleet.compute.resume --limit {','.join(self.failures)}"
            return f"remove the cause, and run the same command again. Or return the host as it is with {back}."
        if self.unfinished and purpose is Purpose.MAINTAIN:
            limit = ",".join(self.unfinished)
            return f"remove the causes or allow more in gpu_drain_moves, and {again} with --limit {limit}."
        if self.unfinished and purpose is Purpose.DRAIN:
            return f"allow more in gpu_drain_moves, or make room, and {again}. To give up, run gpufleet.compute.resume."
        if self.unfinished:
            return f"once those hosts can be read, {again}."
        if self.pending:
            return "remove the cause, and run gpufleet.compute.provision, which calls the deployer without a reboot."
        if drained := [name for name, turn in self.turns.items() if turn.progress.is_drained]:
            return f"when your work is done, run gpufleet.compute.resume --limit {','.join(drained)}."
        rolls = (turn.progress.roll for turn in self.turns.values() if purpose is Purpose.RESUME)
        if roll := next(filter(None, rolls), None):
            return (
                f"the roll that began at {roll.began} is still open. Finish it with gpufleet.compute.{roll.playbook} "
                "as before, or give it up with gpufleet.compute.resume on all its hosts."
            )
        if waiting := [name for name, turn in self.turns.items() if turn.work.leaves_withdrawal]:
            return f"run gpufleet.compute.provision, which has still to withdraw devices from {some_hosts(waiting)}."
        return "there is nothing to do."


def _failure(turn: Turn) -> str | None:
    has_dropped_out = turn.purpose.reboots and turn.has_begun and turn.progress.phase.is_under_way
    return turn.failure or ("Ansible lost the host before it was back in service." if has_dropped_out else None)


def _section(title: str, texts: Mapping[str, Sequence[str]]) -> Iterator[str]:
    if texts:
        yield title
    yield from (f"  {name}: {text}" for name, own in texts.items() for text in own)
