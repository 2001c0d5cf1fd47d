"""The base of the actions that serve the roles."""

from __future__ import annotations

import abc
from functools import cached_property
from typing import Any, ClassVar

from ansible.plugins.action import ActionBase

from ...module_utils._model.errors import GpuError
from .modules import Modules, UnreachableError
from .run import Run, cloud_of
from .store import RunStore
from .terminal import Terminal


class RoleAction(ActionBase):
    ARGUMENTS: ClassVar[dict[str, Any]] = {}

    def run(self, tmp: None = None, task_vars: dict[str, Any] | None = None) -> dict[str, Any]:
        super().run(tmp, task_vars)
        _, arguments = self.validate_argument_spec(self.ARGUMENTS)
        self.task_vars = task_vars or {}
        self.store = RunStore()
        self.terminal = Terminal(no_log=bool(self._task.no_log))
        self.modules = Modules(
            self, self.task_vars, cloud=lambda: cloud_of(self.current_run, self.task_vars, self._templar)
        )
        try:
            result = self.work(arguments)
        except GpuError as error:
            kind = "unreachable" if isinstance(error, UnreachableError) else "failed"
            # Ansible prints a failed result whole, and the terminal has shown its lines already.
            lines = {"lines": self.terminal.lines} if self.terminal.is_silent else {}
            return {**self.modules.result(failed=True), **lines, kind: True, "msg": str(error)}
        return {**self.modules.result(failed=False), "lines": self.terminal.lines, **result}

    @abc.abstractmethod
    def work(self, arguments: dict[str, Any]) -> dict[str, Any]: ...

    @cached_property
    def current_run(self) -> Run:
        if run := self.store.run.load():
            return run
        raise GpuError("This task needs a plan. Run its role from the start, without --start-at-task or tasks_from.")
