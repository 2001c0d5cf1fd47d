"""A whole run in one process. A preview uses it; the playbook takes the same stages as tasks."""

from __future__ import annotations

from collections import defaultdict
from collections.abc import Callable, Iterator, Sequence

from .rounds import due_steps, needs_round
from .stages import FleetSteps, Stage
from .step import Step


def steps_in_order(
    first_plan: FleetSteps, plan_again: Callable[[], FleetSteps], batches: Sequence[Sequence[str]]
) -> Iterator[tuple[str | None, Step]]:
    """Yield each step with its host, or with None for the cloud. The caller applies it before it asks for the next."""
    plan = first_plan
    rounds: dict[str, list[tuple[Step, ...]]] = defaultdict(list)

    def stage_on(stage: Stage, names: Sequence[str]) -> Iterator[tuple[str, Step]]:
        for name in names:
            for step in due_steps(stage, plan.of_host(name), rounds[name], check_mode=False):
                yield name, step

    for batch in batches:
        while changing := [name for name in batch if needs_round(plan.of_host(name), rounds[name])]:
            for name in changing:
                due = due_steps(Stage.HARDWARE, plan.of_host(name), rounds[name], check_mode=False)
                yield from ((name, step) for step in due)
                rounds[name].append(due)
            plan = plan_again()
        yield from stage_on(Stage.COMPUTE, batch)
        yield from stage_on(Stage.PLACEMENT, batch)
    yield from stage_on(Stage.CONTROLLER, list(plan.hosts))
    yield from ((None, step) for step in plan.cloud.of(Stage.FLAVORS))
    yield from stage_on(Stage.CLEAN_UP, list(plan.hosts))
