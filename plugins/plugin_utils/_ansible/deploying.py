"""A call of the deployer as three tasks: each host gets ready, one of them makes the call, and each is read again.

None of the three fails, because a host that was disabled for the call must be enabled again in any case.
"""

from __future__ import annotations

from collections.abc import Sequence

from ...module_utils._model.errors import GpuError
from .._config.host_config import HostConfig
from .._fleet.snapshot import HostRecord
from .._fleet.survey import Survey, survey_of
from .._provision.deployer_dir import completed
from .._provision.unapplied_inputs import call_in_turn
from .._steps import calls
from .._steps.deployer import CallDeployer
from .._steps.stages import Stage
from .modules import Modules
from .reader import FleetReader
from .run import Run
from .store import RunStore
from .target import AnsibleTarget
from .terminal import Terminal


def planned_call_if_due(store: RunStore, name: str, stage: Stage) -> CallDeployer | None:
    step = calls.due_call(stage, store.steps(name).load(), store.journal(name).load().attempts)
    return step if step and not store.calls.load().ended_because else None


def survey_for_call(record: HostRecord, config: HostConfig) -> Survey:
    return completed([survey_of(record, config)], [], {})[0]


class Deploying:
    def __init__(self, *, run: Run, store: RunStore, modules: Modules, terminal: Terminal) -> None:
        self._run, self._store, self._modules, self._terminal = run, store, modules, terminal
        self._reader = FleetReader(run, store, modules)

    def begin(self, name: str, stage: Stage) -> None:
        is_roll = self._run.job.is_maintenance
        step = self._call_after_reboot(name) if is_roll else planned_call_if_due(self._store, name, stage)
        if step is None:
            return
        self._terminal.show([f"{name}: {step}"])
        self._store.snapshot_is_outdated.save(True)
        journal = self._store.journal(name).load()
        journal.attempts.append(calls.begin(step, self._target(name)))
        self._store.journal(name).save(journal)

    def call(self, batch: Sequence[str]) -> None:
        journals = {name: self._store.journal(name).load() for name in batch}
        history = self._store.calls.load()
        for group in calls.groups_of(attempt for journal in journals.values() for attempt in journal.attempts):
            calls.call(group, history, self._target(None))
            self._terminal.show(dict.fromkeys(attempt.error for attempt in group if attempt.error))
        self._store.calls.save(history)
        for name, journal in journals.items():
            self._store.journal(name).save(journal)

    def end(self, name: str) -> None:
        journal = self._store.journal(name).load()
        if not (journal.attempts and journal.attempts[-1].is_open):
            return
        attempt = journal.attempts[-1]
        calls.end(attempt, self._target(name))
        # Also without a call: if a guest has taken a device, the next plan must put that back into the inputs.
        if not attempt.nova_is_down:
            self._read_again(name, attempt)
        if attempt.nova_is_down:
            self._terminal.show([f"{name}: {attempt.error}"])
            history = self._store.calls.load()
            history.note_ending(name, attempt)
            self._store.calls.save(history)
        self._store.journal(name).save(journal)
        self._store.plan_is_outdated.save(True)
        if self._run.job.is_maintenance:
            self._note_in_turn(name, journal.attempts)

    def _read_again(self, name: str, attempt: calls.Attempt) -> None:
        """A reading that gives no plan would stop all hosts. With the one from before, only this host waits."""
        before, config = self._store.host(name).load(), self._config(name)
        try:
            self._reader.read_host(name, config)
            survey = survey_for_call(self._reader.record(name), config)
            for running in attempt.step.change.services:
                survey.settings(running.service)  # it refuses files that cannot be read
        except GpuError as error:
            self._store.host(name).save(before)
            if attempt.was_called:
                calls.note_that_nova_is_down(attempt, error)

    def _call_after_reboot(self, name: str) -> CallDeployer | None:
        turn = self._store.host_turn(name).load()
        if not (turn and turn.needs_deployer):
            return None
        try:
            self._target(name).wait_for_heartbeat(turn.service)
            self._reader.read_again(name)
            return self._unapplied(name)
        except GpuError as error:
            turn.pending = f"The deployer was not called for this host. {error}"
            self._store.host_turn(name).save(turn)
            return None

    def _note_in_turn(self, name: str, attempts: Sequence[calls.Attempt]) -> None:
        if turn := self._store.host_turn(name).load():
            left = attempts[-1].step if attempts[-1].nova_is_down else self._unapplied(name)
            turn.pending = calls.why_unfinished(left, attempts, self._store.calls.load())
            turn.done += calls.helpful_calls(left, attempts)
            self._store.host_turn(name).save(turn)

    def _unapplied(self, name: str) -> CallDeployer | None:
        return call_in_turn(survey_for_call(self._reader.record(name), self._config(name)))

    def _config(self, name: str | None) -> HostConfig:
        found = self._store.host(name).load() if name else None
        return found[1] if found else HostConfig()

    def _target(self, name: str | None) -> AnsibleTarget:
        return AnsibleTarget(
            self._modules,
            self._run,
            self._config(name),
            probe=lambda: self._reader.probe(str(name), self._config(name)),
            terminal=self._terminal,
        )
