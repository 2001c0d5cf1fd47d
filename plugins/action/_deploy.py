# Copyright: the gpufleet.compute contributors
# GNU General Public License v3.0+ (see COPYING or https://www.gnu.org/licenses/gpl-3.0.txt)

from __future__ import annotations

from typing import Any, ClassVar

from ..plugin_utils._ansible.action import RoleAction
from ..plugin_utils._ansible.deploying import Deploying
from ..plugin_utils._steps.stages import Stage


class ActionModule(RoleAction):
    ARGUMENTS: ClassVar[dict[str, Any]] = {
        "part": {"type": "str", "choices": ["begin", "call", "end"], "required": True},
        "controllers": {"type": "bool", "default": False},
    }

    def work(self, arguments: dict[str, Any]) -> dict[str, Any]:
        if self.modules.check_mode:
            return {}
        deploying = Deploying(run=self.current_run, store=self.store, modules=self.modules, terminal=self.terminal)
        name = str(self.task_vars["inventory_hostname"])
        if arguments["part"] == "begin":
            deploying.begin(name, Stage.CONTROLLER_DEPLOYER if arguments["controllers"] else Stage.DEPLOYER)
        elif arguments["part"] == "call":
            deploying.call([str(each) for each in self.task_vars["ansible_play_batch"]])
        else:
            deploying.end(name)
        return {}
