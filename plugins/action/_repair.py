# Copyright: the gpufleet.compute contributors
# GNU General Public License v3.0+ (see COPYING or https://www.gnu.org/licenses/gpl-3.0.txt)

from __future__ import annotations

from datetime import UTC, datetime
from typing import Any, ClassVar

from ansible.utils.display import Display

from ..module_utils._model.data import to_data
from ..plugin_utils._ansible.action import ControllerAction
from ..plugin_utils._audit.collecting import collected_snapshot
from ..plugin_utils._audit.policy import parse_acceptances
from ..plugin_utils._audit.report.audit import audit_of
from ..plugin_utils._fleet.fleet import Fleet
from ..plugin_utils._repair import report
from ..plugin_utils._repair.plan import parse_selection, plan_repairs

_VIEWS = {"preview": report.preview, "intentions": report.intentions, "remainder": report.remainder}


class ActionModule(ControllerAction):
    ARGUMENTS: ClassVar[dict[str, Any]] = {
        "computes": {"type": "list", "elements": "str", "required": True},
        "controllers": {"type": "list", "elements": "str", "required": True},
        "findings": {"type": "list", "elements": "str", "required": True},
        "ignore": {"type": "list", "elements": "raw", "required": True},
        "show": {"type": "str", "choices": list(_VIEWS), "required": True},
    }

    def work(self, arguments: dict[str, Any], task_vars: dict[str, Any]) -> dict[str, Any]:
        selection, acceptances = parse_selection(arguments["findings"]), parse_acceptances(arguments["ignore"])
        now = datetime.now(UTC)
        fleet = Fleet(collected_snapshot(arguments["computes"], arguments["controllers"], task_vars, now))
        plan = plan_repairs(fleet, audit_of(fleet, acceptances, now.date()).findings, selection)
        # Not through the callback, whose quoting would spoil the commands.
        Display().display(_VIEWS[arguments["show"]](plan))
        return {"orders": to_data(plan.orders), "dead_cards": plan.dead_cards, "quarantines": plan.quarantines}
