# Copyright: the gpufleet.compute contributors
# GNU General Public License v3.0+ (see COPYING or https://www.gnu.org/licenses/gpl-3.0.txt)

from __future__ import annotations

from typing import Any

from ..module_utils._model.errors import GpuError
from ..plugin_utils._adopt import report
from ..plugin_utils._adopt.adoption import adopt
from ..plugin_utils._ansible.action import RoleAction
from ..plugin_utils._ansible.reader import FleetReader
from ..plugin_utils._report_dir import write_report


class ActionModule(RoleAction):
    def work(self, arguments: dict[str, Any]) -> dict[str, Any]:
        run = self.current_run
        reader = FleetReader(run, self.store, self.modules)
        definitions = {name: config.vgpu_definitions for name, config in reader.configs().items()}
        adoption = adopt(reader.snapshot_for_audit(), definitions)
        root = write_report(run.report_dir, report.files(adoption))
        folder = root / "pools"
        written = sum(map(bool, adoption.pools.values()))
        self.terminal.show(
            [*report.lines(adoption), f"Hosts with pools: {written} of {len(run.computes)}. Files: {folder}"]
        )
        if adoption.refusal:
            raise GpuError(f"provision would refuse the pools in {folder}. {adoption.refusal}")
        if written:
            tree = root / report.TREE
            self.terminal.show(
                [f"Next: run gpufleet.compute.provision --check, and add `-i {tree}`, where equal hosts share pools."]
            )
        return {}
