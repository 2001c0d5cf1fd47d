# Copyright: the gpufleet.compute contributors
# GNU General Public License v3.0+ (see COPYING or https://www.gnu.org/licenses/gpl-3.0.txt)

from __future__ import annotations

from typing import Any, ClassVar

from ..plugin_utils._ansible.action import RoleAction
from ..plugin_utils._ansible.applying import Applier, StoppedError
from ..plugin_utils._ansible.deploying import planned_call_if_due
from ..plugin_utils._steps.stages import Stage


class ActionModule(RoleAction):
    ARGUMENTS: ClassVar[dict[str, Any]] = {
        "stage": {"type": "str", "choices": [stage.value for stage in Stage], "required": True},
        "only_before_call": {"type": "bool", "default": False},
    }

    def work(self, arguments: dict[str, Any]) -> dict[str, Any]:
        stage, is_fatal = Stage(arguments["stage"]), bool(self._task.any_errors_fatal)
        name = str(self.task_vars["inventory_hostname"])
        if arguments["only_before_call"] and not planned_call_if_due(self.store, name, Stage.DEPLOYER):
            return {}
        applier = Applier(
            None if stage is Stage.FLAVORS else name,
            run=self.current_run,
            store=self.store,
            modules=self.modules,
            terminal=self.terminal,
            is_fatal=is_fatal,
        )
        try:
            applier.apply(stage)
        except StoppedError as error:
            # The play ends anyway, and a failure of every host would hide the one that has the cause.
            if not is_fatal:
                raise
            self.terminal.show([str(error)])
        return self._after_controller(name) if stage is Stage.CONTROLLER else {}

    def _after_controller(self, name: str) -> dict[str, Any]:
        """Only a change notifies the deployer's handler, and an earlier run may have written the inputs."""
        if self.modules.check_mode or not planned_call_if_due(self.store, name, Stage.CONTROLLER_DEPLOYER):
            return {"needs_deployer": False}
        return {"needs_deployer": True, "changed": True}
