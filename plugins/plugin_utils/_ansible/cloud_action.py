"""Runs a cloud module inside the controller's process, where that comes to the same.

As a process of its own, each task would spend a second on importing openstacksdk, once for every host.
"""

from __future__ import annotations

import sys
from types import ModuleType
from typing import Any

from ansible.plugins.action import ActionBase
from ansible.utils.display import Display

from ...module_utils._cloud.call import Call
from ...module_utils._cloud.connection import HAS_OPENSTACKSDK
from ...module_utils._model.data import to_data
from ...module_utils._model.errors import GpuError
from .modules import call_here, task_environment


class CloudAction(ActionBase):
    MODULE: ModuleType

    _supports_async = True

    def run(self, tmp: None = None, task_vars: dict[str, Any] | None = None) -> dict[str, Any]:
        super().run(tmp, task_vars)
        if HAS_OPENSTACKSDK and self._targets_this_python(task_vars or {}):
            return self._run_here()
        result: dict[str, Any] = self._execute_module(task_vars=task_vars, wrap_async=bool(self._task.async_val))
        if not self._task.async_val:
            self._remove_tmp_path(self._connection._shell.tmpdir)
        return result

    def _targets_this_python(self, task_vars: dict[str, Any]) -> bool:
        task = self._task
        if self._connection.transport != "local" or self._connection.become or task.async_val or task_environment(self):
            return False
        variables = task_vars["ansible_delegated_vars"][task.delegate_to] if task.delegate_to else task_vars
        return bool(self._templar.template(variables.get("ansible_python_interpreter")) == sys.executable)

    def _run_here(self) -> dict[str, Any]:
        try:
            with call_here(self, self.MODULE, self._task.args) as params:
                return dict(to_data(self.MODULE.work(Call(params, self._task.check_mode, Display().warning))))
        except GpuError as error:
            return {"failed": True, "msg": str(error)}
