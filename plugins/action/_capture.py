# Copyright: the gpufleet.compute contributors
# GNU General Public License v3.0+ (see COPYING or https://www.gnu.org/licenses/gpl-3.0.txt)

from __future__ import annotations

import json
from typing import Any

from ..module_utils._host.domains import DEFAULT_URI
from ..plugin_utils._ansible.action import RoleAction
from ..plugin_utils._report_dir import require_writable, write_report
from ..plugin_utils._variables.agreement import is_blank
from ..plugin_utils._variables.ansible_source import AnsibleSource
from ..plugin_utils._variables.fleet_variables import REPORT_DIR
from ..plugin_utils._variables.host_variables import LIBVIRT_URI
from ..plugin_utils._variables.variable import Variable


class ActionModule(RoleAction):
    def work(self, arguments: dict[str, Any]) -> dict[str, Any]:
        host = str(self.task_vars["inventory_hostname"])
        folder = self._value(host, REPORT_DIR)
        require_writable(folder)
        uri = self._value(host, LIBVIRT_URI) or DEFAULT_URI
        capture = self.modules.on_host("_capture", libvirt_uri=uri)["capture"]
        # The file is meant to be sent to others, so it has the host's place in the inventory and not its name.
        name = f"capture-{self.task_vars['groups']['gpu_compute'].index(host) + 1}.json"
        path = write_report(folder, {name: json.dumps(capture, indent=1) + "\n"}) / name
        self.terminal.show([f"{host}: The capture is in {path}. Read it before you send it to anyone."])
        return {"path": str(path)}

    def _value(self, host: str, variable: Variable) -> Any:
        typed = AnsibleSource(self._task, self._templar, known={host: self.task_vars}).value(host, variable.name)
        return variable.default if is_blank(typed) else variable.parse(variable.name, typed)
