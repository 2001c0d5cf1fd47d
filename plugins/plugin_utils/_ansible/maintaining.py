"""Taking one host through a stage of its turn, as one task."""

from __future__ import annotations

import contextlib
from collections.abc import Iterator
from dataclasses import replace

from ...module_utils._model.hardware import HostFacts
from .._audit.findings import ERROR
from .._audit.outcome import AuditPolicy
from .._config.host_config import HostConfig
from .._fleet.readings import without_departed
from .._fleet.snapshot import Snapshot
from .._maintenance.stages import Checks, Stages
from .._maintenance.turn import Turn
from .._steps.step import Step
from .modules import Modules
from .reader import FleetReader
from .run import Run
from .store import RunStore
from .target import AnsibleTarget
from .terminal import Terminal


def health_policy(run: Run) -> AuditPolicy:
    """gpu_audit_fail_on is about reports. A host with an error takes no guests, whatever that says."""
    return replace(run.audit_policy, fail_on=(ERROR,))


class AnsibleSite:
    def __init__(
        self, name: str, *, connected: str, run: Run, store: RunStore, modules: Modules, terminal: Terminal
    ) -> None:
        """`name` has the turn. During a move, the task is `connected` to the destination."""
        self._name, self._connected, self._run, self._store = name, connected, run, store
        self._terminal, self._reader = terminal, FleetReader(run, store, modules)
        found = store.host(name).load()
        self.config = found[1] if found else HostConfig()
        self._target = AnsibleTarget(modules, run, self.config, probe=self.probe, terminal=terminal)

    def take(self, step: Step) -> None:
        with self._store.turn(alone=step.runs_alone):
            if not (step.is_routine or self._target.check_mode):
                self._terminal.show([f"{self._name}: {step}"])
                self._store.snapshot_is_outdated.save(True)
                self._store.plan_is_outdated.save(True)
            step.run(self._target)

    def probe(self) -> HostFacts:
        return self._reader.read_again(self._connected)

    def snapshot(self) -> Snapshot:
        return without_departed(self._reader.snapshot_for_moves(), self._store.seen_servers.load(), [self._name])

    @contextlib.contextmanager
    def stages(self, turn: Turn) -> Iterator[Stages]:
        """The turn is stored afterwards, and what went wrong in it is shown."""
        settings = self._run.settings
        flavors = tuple(settings["gpu_verify_canary_flavors"]) if settings["gpu_verify_canaries"] else None
        had_failed, failed_moves = bool(turn.failure), len(turn.failed_moves)
        try:
            yield Stages(turn, self, Checks(policy=health_policy(self._run), canary_flavors=flavors))
        finally:
            self._store.host_turn(self._name).save(turn)
        self._terminal.show(
            f"{self._name}: that move failed. {each.reason}" for each in turn.failed_moves[failed_moves:]
        )
        if turn.failure and not had_failed:
            self._terminal.show([f"{self._name} has failed. The summary says why."])
