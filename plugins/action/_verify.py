# Copyright: the gpufleet.compute contributors
# GNU General Public License v3.0+ (see COPYING or https://www.gnu.org/licenses/gpl-3.0.txt)

from __future__ import annotations

from datetime import UTC, datetime
from typing import Any, ClassVar

from ..module_utils._model.data import to_data
from ..plugin_utils._ansible.action import ControllerAction
from ..plugin_utils._audit.collecting import collected_snapshot
from ..plugin_utils._verify import steps


class ActionModule(ControllerAction):
    ARGUMENTS: ClassVar[dict[str, Any]] = {
        "step": {"type": "str", "choices": list(steps.STEPS), "required": True},
        "computes": {"type": "list", "elements": "str", "required": True},
        "controllers": {"type": "list", "elements": "str", "required": True},
        "guests": {"type": "list", "elements": "str", "default": []},
        "agent_servers": {"type": "list", "elements": "str", "default": []},
        "canaries": {"type": "bool", "default": False},
        "canary_flavors": {"type": "list", "elements": "str", "default": []},
        "report_dir": {"type": "str"},
    }

    def work(self, arguments: dict[str, Any], task_vars: dict[str, Any]) -> dict[str, Any]:
        snapshot = collected_snapshot(arguments["computes"], arguments["controllers"], task_vars, datetime.now(UTC))
        return dict(to_data(steps.STEPS[arguments["step"]](snapshot, arguments, task_vars)))
