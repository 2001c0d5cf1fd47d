# Copyright: the gpufleet.compute contributors
# GNU General Public License v3.0+ (see COPYING or https://www.gnu.org/licenses/gpl-3.0.txt)

from __future__ import annotations

import base64
from typing import Any

from ..module_utils._host.health.settings import MonitorSettings
from ..plugin_utils import _boot_archive
from ..plugin_utils._ansible.action import RoleAction
from ..plugin_utils._variables.agreement import is_blank
from ..plugin_utils._variables.ansible_source import AnsibleSource
from ..plugin_utils._variables.check import Check
from ..plugin_utils._variables.host_variables import OF_THE_MONITOR


class ActionModule(RoleAction):
    def work(self, arguments: dict[str, Any]) -> dict[str, Any]:
        variables = self._variables()
        if variables["gpu_monitor_state"] == "absent":
            return {"steps": self.modules.on_host("_monitor")["steps"]}
        result = self.modules.on_host(
            "_monitor",
            settings=MonitorSettings(
                textfile_dir=variables["gpu_monitor_textfile_dir"],
                interval=variables["gpu_monitor_interval"],
                smi_timeout=variables["gpu_monitor_smi_timeout"],
            ),
            archive=base64.b64encode(_boot_archive.archive(_boot_archive.MONITOR)).decode(),
            forget_missing=variables["gpu_monitor_forget_missing"],
        )
        return {"steps": result["steps"]}

    def _variables(self) -> dict[str, Any]:
        host = str(self.task_vars["inventory_hostname"])
        source = AnsibleSource(self._task, self._templar, known={host: self.task_vars})
        check = Check(source, "monitor", [host])
        check.look_for_misspellings([host])
        self.terminal.warn(check.warnings.lines())
        typed = {variable: source.value(host, variable.name) for variable in OF_THE_MONITOR}
        return {
            variable.name: variable.default if is_blank(value) else variable.parse(variable.name, value)
            for variable, value in typed.items()
        }
