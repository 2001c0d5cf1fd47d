"""What the actions that run on the controller share."""

from __future__ import annotations

import abc
from typing import Any, ClassVar

from ansible.plugins.action import ActionBase

from ...module_utils._model.errors import GpuError


class ControllerAction(ActionBase):
    ARGUMENTS: ClassVar[dict[str, Any]]

    _requires_connection = False

    def run(self, tmp: None = None, task_vars: dict[str, Any] | None = None) -> dict[str, Any]:
        super().run(tmp, task_vars)
        _, arguments = self.validate_argument_spec(self.ARGUMENTS)
        try:
            return {"changed": False, **self.work(arguments, task_vars or {})}
        except GpuError as error:
            return {"failed": True, "msg": str(error)}

    @abc.abstractmethod
    def work(self, arguments: dict[str, Any], task_vars: dict[str, Any]) -> dict[str, Any]: ...
