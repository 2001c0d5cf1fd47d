# Copyright: the gpufleet.compute contributors
# GNU General Public License v3.0+ (see COPYING or https://www.gnu.org/licenses/gpl-3.0.txt)

from __future__ import annotations

from typing import Any, ClassVar

from ..plugin_utils._ansible.action import RoleAction
from ..plugin_utils._ansible.maintaining import AnsibleSite


class ActionModule(RoleAction):
    ARGUMENTS: ClassVar[dict[str, Any]] = {"number": {"type": "int", "required": True}}

    def work(self, arguments: dict[str, Any]) -> dict[str, Any]:
        name = str(self.task_vars["inventory_hostname"])
        turn = self.store.host_turn(name).load()
        if turn is None or not turn.round.moves:  # a move that fails ends its round
            return {}
        step = turn.round.moves[arguments["number"]]
        site = AnsibleSite(
            name,
            connected=step.destination.inventory_name or name,
            run=self.current_run,
            store=self.store,
            modules=self.modules,
            terminal=self.terminal,
        )
        with site.stages(turn) as stages:
            stages.move(step)
        return {}
