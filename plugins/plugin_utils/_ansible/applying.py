"""Applying one stage of a host's steps, as one task."""

from __future__ import annotations

from collections.abc import Sequence

from ...module_utils._model.errors import GpuError
from ...module_utils._model.wording import listing
from .._config.host_config import HostConfig
from .._steps.calls import planned_call
from .._steps.host import Reboot
from .._steps.rounds import due_steps
from .._steps.stages import Stage
from .._steps.step import Step
from .modules import Modules
from .reader import FleetReader
from .run import Run
from .store import RunStore
from .target import AnsibleTarget
from .terminal import Terminal

_NEXT = "Next: remove the cause, and run again. Until then, what this run has withdrawn is not offered."


class StoppedError(GpuError):
    """Another host has failed, and so this one takes no further step."""


class Applier:
    """The name None stands for the cloud."""

    def __init__(
        self, name: str | None, *, run: Run, store: RunStore, modules: Modules, terminal: Terminal, is_fatal: bool
    ) -> None:
        self._name, self._run, self._store, self._modules, self._terminal = name, run, store, modules, terminal
        self._label = name or "the cloud"
        self._is_fatal = is_fatal  # whether a failure ends the play for all hosts
        self._steps, self._journal = store.steps(name).load(), store.journal(name).load()

    def apply(self, stage: Stage) -> None:
        if self._journal.has_given_up:
            return
        try:
            self._apply(stage)
        except GpuError as error:
            if not self._run.job.is_repair:
                raise
            self._journal.failures.append(str(error))
            self._journal.has_given_up = True
        finally:
            self._store.journal(self._name).save(self._journal)

    def _apply(self, stage: Stage) -> None:
        check_mode = self._modules.check_mode
        steps = due_steps(stage, self._steps, self._journal.rounds, check_mode=check_mode)
        if not steps:
            return
        found = self._store.host(self._name).load() if self._name else None
        config = found[1] if found else HostConfig()
        reader = FleetReader(self._run, self._store, self._modules)
        target = AnsibleTarget(
            self._modules, self._run, config, probe=lambda: reader.read_again(self._label), terminal=self._terminal
        )
        try:
            self._take_steps(stage, steps, target)
        finally:
            self._journal.restarted += target.restarted
        # A carried line that was refreshed changes the inputs of a host whose pools are all in place.
        if not (self._steps.pending or planned_call(self._steps)):
            self._terminal.show(f"{self._label}: {instruction}" for instruction in target.instructions)
        if stage is Stage.HARDWARE and self._name and not check_mode:
            self._journal.rounds.append(steps)
            self._store.plan_is_outdated.save(True)
            reader.read_host(self._name, config)

    def _take_steps(self, stage: Stage, steps: Sequence[Step], target: AnsibleTarget) -> None:
        for position, step in enumerate(steps):
            try:
                self._take(step, target)
            except StoppedError:
                self._sum_up(f"{self._label} stopped before this step", stage, steps[position:], target)
                raise
            except GpuError as error:
                if stage is not Stage.REPAIR:
                    self._sum_up(f"{self._label} stopped at this step", stage, steps[position:], target)
                    raise
                self._journal.failures.append(str(error))

    def _take(self, step: Step, target: AnsibleTarget) -> None:
        is_real, changes_before = not target.check_mode, self._modules.changes
        with self._store.turn(alone=step.runs_alone):
            if failed := self._store.failed_host.load():
                raise StoppedError(f"{self._label} takes no further step, because {failed} has failed.")
            if is_real and not step.is_routine:
                self._terminal.show([f"{self._label}: {step}"])
                self._store.snapshot_is_outdated.save(True)
            try:
                step.run(target)
            except GpuError:
                self._stop_other_hosts(step)
                raise
        if is_real and isinstance(step, Reboot):
            self._journal.stopped_guests += step.stopped_guests
        if is_real and self._modules.changes > changes_before:
            self._journal.changed.append(step.subject)
            self._store.snapshot_is_outdated.save(True)
            if step.is_routine:
                self._terminal.show([f"{self._label}: {step}"])

    def _stop_other_hosts(self, step: Step) -> None:
        """Ansible would let each of them finish the task, with all its steps."""
        if not self._run.job.is_repair and (self._is_fatal or step.runs_alone or isinstance(step, Reboot)):
            self._store.failed_host.save(self._label)

    def _sum_up(self, heading: str, stage: Stage, left: Sequence[Step], target: AnsibleTarget) -> None:
        """A failure ends the play, so the task with the summary does not come."""
        following = list(Stage)[list(Stage).index(stage) + 1 :]
        later = [step for each in following if each in self._run.job.shown_stages for step in self._steps.of(each)]
        lines = [
            f"Changed: {listing(dict.fromkeys(self._journal.changed))}.",
            f"Restarted: {listing(dict.fromkeys([*self._journal.restarted, *target.restarted]))}.",
            *(f"Not done: {step.describe()}" for step in (*left[1:], *later)),
            _NEXT,
        ]
        self._terminal.show([f"{heading}: {left[0].describe()}", *(f"  {line}" for line in lines)])
