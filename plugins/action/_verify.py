# Copyright: the gpufleet.compute contributors
# GNU General Public License v3.0+ (see COPYING or https://www.gnu.org/licenses/gpl-3.0.txt)

from __future__ import annotations

from typing import Any, ClassVar

from ..module_utils._model.data import to_data
from ..module_utils._model.errors import GpuError
from ..plugin_utils._ansible.action import RoleAction
from ..plugin_utils._ansible.reader import FleetReader
from ..plugin_utils._verify import steps


class ActionModule(RoleAction):
    ARGUMENTS: ClassVar[dict[str, Any]] = {
        "step": {"type": "str", "choices": list(steps.STEPS), "required": True},
        "guests": {"type": "list", "elements": "str", "default": []},
    }

    def work(self, arguments: dict[str, Any]) -> dict[str, Any]:
        run = self.current_run
        snapshot = FleetReader(run, self.store, self.modules).snapshot_for_audit()
        settings = {**run.settings, "guests": arguments["guests"]}
        result = dict(to_data(steps.STEPS[arguments["step"]](snapshot, settings, self.task_vars)))
        self.terminal.show(result.pop("lines", ()))
        if failure := result.pop("failure", None):
            raise GpuError(failure)
        return result
