"""A whole run in one process. A preview uses it; the playbook takes the same stages as tasks."""

from __future__ import annotations

from collections import defaultdict
from collections.abc import Callable, Generator, Iterator, Sequence

from .calls import Attempt, due_call
from .rounds import due_steps, needs_round
from .stages import FleetSteps, Stage
from .step import Step

# It returns whether any host had a part in it.
_Round = Generator[tuple[str, Step], None, bool]


def steps_in_order(
    first_plan: FleetSteps, plan_again: Callable[[], FleetSteps], batches: Sequence[Sequence[str]]
) -> Iterator[tuple[str | None, Step]]:
    """Yield each step with its host, or with None for the cloud. The caller applies it before it asks for the next."""
    run = _Run(first_plan)
    for batch in batches:
        while (yield from run.change_cards(batch)) or (yield from run.call_deployer(Stage.DEPLOYER, batch)):
            run.plan = plan_again()
        yield from run.stage_on(Stage.COMPUTE, batch)
        yield from run.stage_on(Stage.PLACEMENT, batch)
    yield from run.stage_on(Stage.CONTROLLER, list(run.plan.hosts))
    if (yield from run.call_deployer(Stage.CONTROLLER_DEPLOYER, list(run.plan.hosts))):
        run.plan = plan_again()
    yield from ((None, step) for step in run.plan.cloud.of(Stage.FLAVORS))
    yield from run.stage_on(Stage.CLEAN_UP, list(run.plan.hosts))


class _Run:
    def __init__(self, plan: FleetSteps) -> None:
        self.plan = plan
        self._rounds: dict[str, list[tuple[Step, ...]]] = defaultdict(list)
        self._attempts: dict[str, list[Attempt]] = defaultdict(list)

    def stage_on(self, stage: Stage, names: Sequence[str]) -> Iterator[tuple[str, Step]]:
        for name in names:
            for step in due_steps(stage, self.plan.of_host(name), self._rounds[name], check_mode=False):
                yield name, step

    def change_cards(self, names: Sequence[str]) -> _Round:
        changing = [name for name in names if needs_round(self.plan.of_host(name), self._rounds[name])]
        for name in changing:
            due = due_steps(Stage.HARDWARE, self.plan.of_host(name), self._rounds[name], check_mode=False)
            yield from ((name, step) for step in due)
            self._rounds[name].append(due)
        return bool(changing)

    def call_deployer(self, stage: Stage, names: Sequence[str]) -> _Round:
        """Here each host has a call of its own. The playbook joins them into one."""
        due = {name: step for name in names if (step := due_call(stage, self.plan.of_host(name), self._attempts[name]))}
        if stage is Stage.DEPLOYER:
            yield from self.stage_on(Stage.COMPUTE, list(due))
        for name, step in due.items():
            yield name, step
            self._attempts[name].append(Attempt(step=step, was_called=True))
        return bool(due)
