"""Which steps of a stage are due. The hardware needs rounds, because a card shows more after each change.

A card has VFs only on its vendor's driver, and shows its vGPU types only once those are on.
"""

from __future__ import annotations

from collections.abc import Sequence

from ...module_utils._model.errors import GpuError
from .stages import HostSteps, Stage
from .step import Step

# The plans for the hardware that a host has had a round of, oldest first.
Rounds = Sequence[tuple[Step, ...]]

_MOST_ROUNDS = 8  # two reboots with their preparation, three changes of a card, and one to spare
_MOST_TRIES = 2


def needs_round(steps: HostSteps, rounds: Rounds) -> bool:
    """Whether the hardware stage has more to do on this host, if only to report that it gets no further."""
    planned = steps.of(Stage.HARDWARE)
    return bool(planned) and (steps.changes_cards or not _is_stuck(planned, rounds))


def due_steps(stage: Stage, steps: HostSteps, rounds: Rounds, *, check_mode: bool) -> tuple[Step, ...]:
    """In check mode the plan stays as it is, so there is one round of everything."""
    planned = steps.of(stage)
    if check_mode:
        return planned
    if stage is Stage.COMPUTE and steps.changes_cards:
        raise GpuError("The cards of this host are not as planned. Run the gpu_host role before gpu_nova.")
    if stage is not Stage.HARDWARE or not planned:
        return planned
    if not _is_stuck(planned, rounds):
        return _first_round(planned)
    if steps.changes_cards:
        left = "; ".join(step.describe() for step in planned if not step.is_routine)
        raise GpuError(
            f"The cards do not stay as they were set. After {len(rounds)} rounds, this is still to do: {left}. "
            "Check whether another tool or another run changes them."
        )
    return ()


def _is_stuck(planned: tuple[Step, ...], rounds: Rounds) -> bool:
    return len(rounds) >= _MOST_ROUNDS or rounds.count(planned) >= _MOST_TRIES


def _first_round(planned: tuple[Step, ...]) -> tuple[Step, ...]:
    end = next((index for index, step in enumerate(planned) if index and step.needs_fresh_plan), len(planned))
    return planned[:end]
