# Copyright: the gpufleet.compute contributors
# GNU General Public License v3.0+ (see COPYING or https://www.gnu.org/licenses/gpl-3.0.txt)

from __future__ import annotations

from typing import Any, ClassVar

from ..module_utils._model.errors import GpuError
from ..module_utils._model.wording import listing
from ..plugin_utils._ansible.action import RoleAction
from ..plugin_utils._ansible.roll_planning import RollPlanner
from ..plugin_utils._maintenance.turn import Round


class ActionModule(RoleAction):
    ARGUMENTS: ClassVar[dict[str, Any]] = {
        "stage": {"type": "str", "choices": ["plan", "moves", "review", "report"], "required": True}
    }

    def work(self, arguments: dict[str, Any]) -> dict[str, Any]:
        planner = RollPlanner(run=self.current_run, store=self.store, modules=self.modules, terminal=self.terminal)
        batch, stage = [str(name) for name in self.task_vars["ansible_play_batch"]], arguments["stage"]
        if stage == "plan":
            planner.plan_own_hosts(batch)
            return {}
        if stage == "moves":
            rounds = planner.plan_moves(batch)
            moves = {name: _loop_items(name, rounds.get(name, Round())) for name in batch}
            return {"unfinished": any(rounds.values()), "moves": moves}
        return self._sum_up(planner, only_a_failure=stage == "review")

    def _sum_up(self, planner: RollPlanner, *, only_a_failure: bool) -> dict[str, Any]:
        summary = planner.summary()
        if summary is None or (only_a_failure and not summary.failures):
            return {"failures": {}}
        if self.modules.check_mode:
            self.terminal.show([f"Next: {summary.next_after_preview}"])
            return {"failures": {}}
        self.terminal.show(summary.lines())
        if only_a_failure:
            raise GpuError(f"The roll stops, because {listing(summary.failures)} did not return to service.")
        return {
            "failures": dict.fromkeys(
                [*summary.failures, *summary.unfinished, *summary.pending],
                "The run did not finish here. The summary above says why.",
            )
        }


def _loop_items(name: str, planned: Round) -> list[dict[str, object]]:
    """A move to a host that is not in the inventory needs no connection, and stays with its own host."""
    return [
        {"number": number, "server": step.server.id, "host": step.destination.inventory_name or name}
        for number, step in enumerate(planned.moves)
    ]
