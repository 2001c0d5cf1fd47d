"""Which steps of a stage are due. The hardware needs rounds, because a card shows more after each change.

A card has VFs only on its vendor's driver, and shows its vGPU types only once those are on.
"""

from __future__ import annotations

from collections.abc import Sequence

from ...module_utils._model.errors import GpuError
from .host import Reboot
from .stages import HostSteps, Stage
from .step import Step

# The steps that a host has taken in each round, oldest first.
Rounds = Sequence[tuple[Step, ...]]

_MOST_ROUNDS = 8  # two reboots with their preparation, three changes of a card, and one to spare
_MOST_TRIES = 2
_MOST_REBOOTS = 2  # an old driver installer needs one to be rid of nouveau, and one to load its own modules


def needs_round(steps: HostSteps, rounds: Rounds) -> bool:
    """Whether the hardware stage has more to do on this host, if only to report that it gets no further."""
    planned = steps.of(Stage.HARDWARE)
    return bool(planned) and (steps.changes_cards or not _is_stuck(_next_round(planned, rounds), rounds))


def due_steps(stage: Stage, steps: HostSteps, rounds: Rounds, *, check_mode: bool) -> tuple[Step, ...]:
    """In check mode the plan stays as it is, so there is one round of everything."""
    planned = steps.of(stage)
    if check_mode:
        return planned
    if stage is Stage.COMPUTE and steps.changes_cards:
        raise GpuError("The cards of this host are not as planned. Run the gpu_host role before gpu_nova.")
    if stage is not Stage.HARDWARE or not planned:
        return planned
    due = _next_round(planned, rounds)
    if not _is_stuck(due, rounds):
        return due
    if steps.changes_cards:
        left = "; ".join(step.describe() for step in planned if not step.is_routine)
        raise GpuError(
            f"The cards do not stay as they were set. After {len(rounds)} rounds, this is still to do: {left}. "
            "Check whether another tool or another run changes them."
        )
    return ()


def _next_round(planned: tuple[Step, ...], rounds: Rounds) -> tuple[Step, ...]:
    """A reboot has a round of its own, because guests may have come while the steps before it ran."""
    before = tuple(step for step in planned if not isinstance(step, Reboot))
    # Such a step stays in the plan if it can finish only after the reboot.
    is_just_taken = bool(rounds) and all(step in rounds[-1] for step in before)
    if before != planned and (is_just_taken or not before):
        return planned[len(before) :]
    return before


def _is_stuck(due: tuple[Step, ...], rounds: Rounds) -> bool:
    if isinstance(due[0], Reboot) and sum(isinstance(taken[0], Reboot) for taken in rounds) >= _MOST_REBOOTS:
        return True
    return len(rounds) >= _MOST_ROUNDS or rounds.count(due) >= _MOST_TRIES
