"""One call of the deployer for all the hosts that need it, and when a host has had enough calls.

The deployer's exit status does not decide whether a host goes on. The next plan does, from what the host shows then.
"""

from __future__ import annotations

from collections import defaultdict
from collections.abc import Collection, Iterable, Sequence
from dataclasses import dataclass

from ...module_utils._model.errors import GpuError
from .deployer import CallDeployer
from .stages import HostSteps, Stage
from .target import DeployerError, Target

_MOST_CALLS = 5  # to withdraw, to offer, for the control services, and two to spare
_MOST_FAILURES_IN_A_ROW = 3
_BLOCK_IS_GONE = "The host offers no card any more. Run the deployer for it yourself, so that it loses the last lines."


@dataclass(kw_only=True)
class Attempt:
    """One host's part in one call."""

    step: CallDeployer
    is_open: bool = True  # until the host is back in service
    was_called: bool = False
    error: str | None = None
    nova_is_down: bool = False


@dataclass(kw_only=True)
class CallHistory:
    """Of the whole run. A deployer that breaks one batch must not be given the next."""

    failures_in_a_row: int = 0
    ended_because: str | None = None

    def note_ending(self, name: str, attempt: Attempt) -> None:
        if attempt.nova_is_down:
            self.ended_because = f"Nova did not come back on {name}"


def planned_call(steps: HostSteps, stage: Stage | None = None) -> CallDeployer | None:
    return next((step for step in (steps.of(stage) if stage else steps) if isinstance(step, CallDeployer)), None)


def due_call(stage: Stage, steps: HostSteps, attempts: Sequence[Attempt]) -> CallDeployer | None:
    """The cards come first. A call that would only repeat the last one is not made."""
    step = planned_call(steps, stage)
    if step is None or (stage is Stage.DEPLOYER and steps.changes_cards) or len(attempts) >= _MOST_CALLS:
        return None
    return None if _stalled_attempt(step, attempts) else step


def _stalled_attempt(step: CallDeployer | None, attempts: Sequence[Attempt]) -> Attempt | None:
    """The attempt that has left the host needing this step, or without Nova."""
    if attempts and attempts[-1].nova_is_down:
        return attempts[-1]
    if step is None:
        return None
    last = next((each for each in reversed(attempts) if each.step.is_for_compute == step.is_for_compute), None)
    if last is None or (last.was_called and last.step.is_withdrawal and not step.is_withdrawal):
        return None
    before, now = last.step.change, step.change
    return last if last.error or before.change == now.change or (before.drops_block and now.drops_block) else None


def begin(step: CallDeployer, target: Target) -> Attempt:
    """Keep new servers off the host. One that is not ready is left out of the call."""
    attempt = Attempt(step=step)
    try:
        step.pause.begin(target)
        step.require_unused_devices(target)
    except GpuError as error:
        attempt.error = f"{step.deployer_program} was not called for this host. {error}"
    return attempt


def groups_of(attempts: Iterable[Attempt]) -> list[list[Attempt]]:
    """The hosts that are ready, in groups that one command can serve."""
    groups = defaultdict(list)
    for attempt in attempts:
        if attempt.is_open and not attempt.error:
            destination = attempt.step.change.destination
            key = destination.deployer, destination.folder, destination.arguments, attempt.step.options
            groups[key].append(attempt)
    return list(groups.values())


def call(group: Collection[Attempt], history: CallHistory, target: Target) -> None:
    if history.ended_because:
        return
    for attempt in group:
        attempt.was_called = True
    try:
        CallDeployer.call([attempt.step for attempt in group], target)
    except GpuError as error:
        by_host = error.by_host if isinstance(error, DeployerError) else {}
        for attempt in group:
            attempt.error = by_host.get(attempt.step.change.destination.name, str(error))
        history.failures_in_a_row += 1
    else:
        history.failures_in_a_row = 0
    if history.failures_in_a_row >= _MOST_FAILURES_IN_A_ROW:
        history.ended_because = f"it has failed {history.failures_in_a_row} times in a row"


def end(attempt: Attempt, target: Target) -> None:
    """Wait for Nova, and let new servers come again. The deployer may have restarted Nova even if it failed."""
    attempt.is_open = False
    try:
        with attempt.step.pause.ended_after(target):
            if attempt.was_called:
                attempt.step.wait_for_nova(target)
    except GpuError as error:
        note_that_nova_is_down(attempt, error)


def note_that_nova_is_down(attempt: Attempt, error: GpuError) -> None:
    attempt.nova_is_down = True
    text = f"Nova did not answer after the call of {attempt.step.deployer_program}. {error}"
    attempt.error = f"{attempt.error} {text}" if attempt.error else text


def why_unfinished(step: CallDeployer | None, attempts: Sequence[Attempt], history: CallHistory) -> str | None:
    """`step` is the call that the host still needs at the end of the run, if any."""
    stalled = _stalled_attempt(step, attempts)
    if stalled and stalled.error:
        return stalled.error
    if step is None:
        return next((f"{each.error} {_BLOCK_IS_GONE}" for each in attempts if _failed_to_drop_block(each)), None)
    program = step.deployer_program
    if stalled and stalled.was_called:
        return (
            f"{program} ended without an error, but Nova does not run with the new settings. Check that it reads "
            f"{step.change.destination.folder}, and that its name for this host is {step.change.destination.name}."
        )
    if history.ended_because:
        return f"{program} was not called again in this run, because {history.ended_because}."
    if len(attempts) < _MOST_CALLS:
        return f"The run has not called {program} for the settings that this host needs now."
    return f"Nova's settings still change after {len(attempts)} calls of {program}."


def _failed_to_drop_block(attempt: Attempt) -> bool:
    """No later plan would ask for that call again."""
    return bool(attempt.error) and attempt.step.change.drops_block


def helpful_calls(step: CallDeployer | None, attempts: Sequence[Attempt]) -> list[CallDeployer]:
    """Those that have changed Nova on the host. `step` is as for `why_unfinished`."""
    stalled = _stalled_attempt(step, attempts)
    return [attempt.step for attempt in attempts if attempt.was_called and attempt is not stalled]
