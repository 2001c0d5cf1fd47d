# Copyright: the gpufleet.compute contributors
# GNU General Public License v3.0+ (see COPYING or https://www.gnu.org/licenses/gpl-3.0.txt)

from __future__ import annotations

from datetime import UTC, datetime
from typing import Any, ClassVar

from ..module_utils._model.errors import GpuError
from ..plugin_utils._adopt import report
from ..plugin_utils._adopt.adoption import adopt
from ..plugin_utils._ansible.action import ControllerAction
from ..plugin_utils._audit.collecting import collected_snapshot
from ..plugin_utils._report_dir import write_report


class ActionModule(ControllerAction):
    ARGUMENTS: ClassVar[dict[str, Any]] = {
        "computes": {"type": "list", "elements": "str", "required": True},
        "controllers": {"type": "list", "elements": "str", "required": True},
        "report_dir": {"type": "str", "required": True},
    }

    def work(self, arguments: dict[str, Any], task_vars: dict[str, Any]) -> dict[str, Any]:
        computes = arguments["computes"]
        if not computes:
            raise GpuError("There is nothing to adopt. Put the hosts that have GPUs in the group gpu_compute.")
        snapshot = collected_snapshot(computes, arguments["controllers"], task_vars, datetime.now(UTC))
        adoption = adopt(snapshot, {name: task_vars["hostvars"][name].get("gpu_adopt_defined") for name in computes})
        folder = write_report(arguments["report_dir"], report.files(adoption)) / "pools"
        written = sum(map(bool, adoption.pools.values()))
        return {
            "lines": [*report.lines(adoption), f"Hosts with pools: {written} of {len(computes)}. Files: {folder}"],
            "failure": adoption.refusal and f"provision would refuse the pools in {folder}. {adoption.refusal}",
        }
