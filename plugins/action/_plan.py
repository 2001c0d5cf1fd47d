# Copyright: the gpufleet.compute contributors
# GNU General Public License v3.0+ (see COPYING or https://www.gnu.org/licenses/gpl-3.0.txt)

from __future__ import annotations

from typing import Any, ClassVar

from ..module_utils._model.errors import GpuError
from ..plugin_utils._ansible.action import RoleAction
from ..plugin_utils._ansible.awx import refuse_slice
from ..plugin_utils._ansible.deploying import planned_call_if_due
from ..plugin_utils._ansible.planning import Planner
from ..plugin_utils._steps.rounds import needs_round
from ..plugin_utils._steps.stages import Stage


class ActionModule(RoleAction):
    ARGUMENTS: ClassVar[dict[str, Any]] = {"update": {"type": "bool", "default": False}}

    def work(self, arguments: dict[str, Any]) -> dict[str, Any]:
        run, batch = self.current_run, [str(name) for name in self.task_vars["ansible_play_batch"]]
        planner = Planner(
            run=run, store=self.store, modules=self.modules, terminal=self.terminal, hostvars=self.task_vars["hostvars"]
        )
        try:
            if not arguments["update"]:
                refuse_slice(self.task_vars)  # a repair gets here only if it must quarantine
                planner.plan()
            elif self.store.plan_is_outdated.load():
                planner.update()
        except GpuError as error:
            if not run.job.is_repair:
                raise
            for name in batch:
                planner.give_up(name, str(error))
        if self.modules.check_mode:
            return {"unfinished": False, "needs_deployer": False}
        # The deployer waits for the cards of the whole batch, so that one call serves all its hosts.
        needs_cards = any(map(self._needs_round, batch))
        needs_deployer = run.may_call_deployer and not needs_cards and any(map(self._needs_deployer, batch))
        return {"unfinished": needs_cards or needs_deployer, "needs_deployer": needs_deployer}

    def _needs_deployer(self, name: str) -> bool:
        return planned_call_if_due(self.store, name, Stage.DEPLOYER) is not None

    def _needs_round(self, name: str) -> bool:
        journal = self.store.journal(name).load()
        return not journal.has_given_up and needs_round(self.store.steps(name).load(), journal.rounds)
