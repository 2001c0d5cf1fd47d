# Copyright: the gpufleet.compute contributors
# GNU General Public License v3.0+ (see COPYING or https://www.gnu.org/licenses/gpl-3.0.txt)

from __future__ import annotations

from typing import Any, ClassVar

from ..module_utils._model.errors import GpuError
from ..plugin_utils._ansible.action import RoleAction
from ..plugin_utils._ansible.maintaining import AnsibleSite
from ..plugin_utils._ansible.reader import FleetReader
from ..plugin_utils._ansible.roll_planning import work_of
from ..plugin_utils._maintenance.readiness import must_install
from ..plugin_utils._maintenance.stages import TurnStage
from ..plugin_utils._steps.service import CheckDriver

_CHECK = "check"  # it comes before the plan, when no host has a turn yet


class ActionModule(RoleAction):
    ARGUMENTS: ClassVar[dict[str, Any]] = {
        "stage": {"type": "str", "choices": [_CHECK, *(stage.value for stage in TurnStage)], "required": True},
        "failure": {"type": "str"},
    }

    def work(self, arguments: dict[str, Any]) -> dict[str, Any]:
        name = str(self.task_vars["inventory_hostname"])
        site = AnsibleSite(
            name, connected=name, run=self.current_run, store=self.store, modules=self.modules, terminal=self.terminal
        )
        if arguments["stage"] == _CHECK:
            self._check_driver(name, site)
            return {}
        turn, schedule = self.store.host_turn(name).load(), self.store.schedule.load()
        stage = TurnStage(arguments["stage"])
        is_for_all = stage in (TurnStage.BEGIN, TurnStage.END)
        if turn is None or schedule is None or self.modules.check_mode or not (is_for_all or name in schedule.order):
            return {"needs_tasks": False, "needs_deployer": False}
        with site.stages(turn) as stages:
            if arguments["failure"]:
                turn.failure = f"gpu_maintain_tasks failed: {arguments['failure']}"
            stages.run(stage)
        return {"needs_tasks": turn.needs_tasks, "needs_deployer": turn.needs_deployer}

    def _check_driver(self, name: str, site: AnsibleSite) -> None:
        record = FleetReader(self.current_run, self.store, self.modules).record(name)
        try:
            driver = work_of(record, site.config).driver
            if driver and record.facts and must_install(record.facts, driver):
                site.take(CheckDriver(driver=driver))
        except GpuError as error:
            self.store.driver_objection(name).save(str(error))
