# Copyright: the gpufleet.compute contributors
# GNU General Public License v3.0+ (see COPYING or https://www.gnu.org/licenses/gpl-3.0.txt)

from __future__ import annotations

from typing import Any, ClassVar

from ..module_utils._model.data import from_data
from ..plugin_utils._ansible.action import ControllerAction
from ..plugin_utils._deployers.change import DeployerChange
from ..plugin_utils._deployers.edits import DEPLOYERS, edits_for, instruction_for
from ..plugin_utils._deployers.folder import Folder


class ActionModule(ControllerAction):
    ARGUMENTS: ClassVar[dict[str, Any]] = {"order": {"type": "dict", "required": True}}

    def work(self, arguments: dict[str, Any], task_vars: dict[str, Any]) -> dict[str, Any]:
        order = from_data(DeployerChange, arguments["order"])
        deployer, folder = DEPLOYERS[order.target.deployer], Folder(order.target.folder)
        with folder.locked():
            edits = edits_for(order, folder)
            if not self._task.check_mode:
                for edit in edits:
                    folder.write(edit.path, edit.after, deployer.NEW_FILE_MODE)
        diff = [
            {
                "before_header": str(folder.path / edit.path),
                "after_header": str(folder.path / edit.path),
                "before": deployer.gpu_options(edit.path, edit.before),
                "after": deployer.gpu_options(edit.path, edit.after),
            }
            for edit in edits
        ]
        return {"changed": bool(edits), "instruction": instruction_for(order), "diff": diff}
