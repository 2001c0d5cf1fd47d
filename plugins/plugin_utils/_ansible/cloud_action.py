"""Runs a cloud module inside the controller's process, where that comes to the same.

As a process of its own, each task would spend a second on importing openstacksdk, once for every host.
"""

from __future__ import annotations

import contextlib
import importlib
import json
import sys
from types import ModuleType
from typing import Any

from ansible.module_utils.common.arg_spec import ArgumentSpecValidator
from ansible.plugins.action import ActionBase
from ansible.utils.display import Display

from ...module_utils._cloud.call import Call
from ...module_utils._cloud.connection import HAS_OPENSTACKSDK
from ...module_utils._model.data import to_data
from ...module_utils._model.errors import GpuError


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
        environment: dict[str, str] = {}
        self._compute_environment_string(environment)
        if self._connection.transport != "local" or self._connection.become or task.async_val or environment:
            return False
        variables = task_vars["ansible_delegated_vars"][task.delegate_to] if task.delegate_to else task_vars
        return bool(self._templar.template(variables.get("ansible_python_interpreter")) == sys.executable)

    def _run_here(self) -> dict[str, Any]:
        # Not validate_argument_spec, whose error prints the arguments, the password included.
        validator = ArgumentSpecValidator(self.MODULE.ARGUMENTS, required_if=getattr(self.MODULE, "REQUIRED_IF", None))
        # Through JSON as on the way to a module, which decrypts what came from a vault.
        checked = validator.validate(json.loads(json.dumps(self._task.args, default=str)))
        if checked.error_messages:
            return {"failed": True, "msg": f"{self._task.action}: {checked.errors.msg}"}
        call = Call(checked.validated_parameters, self._task.check_mode, Display().warning)
        # A local module starts beside its playbook, and openstacksdk notes on import that clouds.yaml may be there.
        with contextlib.chdir(self._loader.get_basedir()):
            importlib.reload(sys.modules["openstack.config.loader"])
            try:
                return dict(to_data(self.MODULE.work(call)))
            except GpuError as error:
                return {"failed": True, "msg": str(error)}
