# Copyright: the gpufleet.compute contributors
# GNU General Public License v3.0+ (see COPYING or https://www.gnu.org/licenses/gpl-3.0.txt)

from __future__ import annotations

import contextlib
from typing import Any, ClassVar

from ..module_utils._model.errors import GpuError
from ..plugin_utils._ansible.action import RoleAction
from ..plugin_utils._ansible.modules import UnreachableError
from ..plugin_utils._ansible.reader import FleetReader
from ..plugin_utils._config.host_config import HostConfig
from ..plugin_utils._maintenance.turn import Purpose
from ..plugin_utils._variables.ansible_source import AnsibleSource
from ..plugin_utils._variables.check import UnreadableError
from ..plugin_utils._variables.host_config import read_host_config
from ..plugin_utils._variables.host_variables import OF_NOVA

_OF_NOVA = {variable.name for variable in OF_NOVA}


class ActionModule(RoleAction):
    ARGUMENTS: ClassVar[dict[str, Any]] = {"host": {"type": "str"}, "again": {"type": "bool", "default": False}}

    def work(self, arguments: dict[str, Any]) -> dict[str, Any]:
        run, name = self.current_run, str(arguments["host"] or self.task_vars["inventory_hostname"])
        if name not in run.hosts or (arguments["again"] and not self.store.snapshot_is_outdated.load()):
            return {}
        earlier = self.store.host(name).load() if arguments["again"] else None
        config = earlier[1] if earlier else self._config(name)
        reader = FleetReader(run, self.store, self.modules)
        try:
            if name in run.other_computes and self._needs_other_computes(reader):
                reader.read_other_compute(name, config)
            if name in run.in_run or name in run.controllers:
                reader.read_host(name, config)
        except GpuError as error:
            # An audit reports such a host, and the planner decides whether it can do without another controller.
            is_other = name not in run.in_run and (isinstance(error, UnreachableError) or name not in run.controllers)
            if run.job.is_provisioning and not (arguments["again"] or is_other):
                raise
            self.terminal.show([f"{name} could not be read: {' '.join(str(error).split())}"])
        return {}

    def _needs_other_computes(self, reader: FleetReader) -> bool:
        """A resumption moves no guest, and only ends the moves that a killed drain has begun."""
        if self.current_run.job.purpose is not Purpose.RESUME:
            return True
        return any(facts.maintenance.moving for name in self.current_run.in_run if (facts := reader.record(name).facts))

    def _config(self, name: str) -> HostConfig:
        run, is_here = self.current_run, name == self.task_vars["inventory_hostname"]
        source = AnsibleSource(self._task, self._templar, known={name: self.task_vars} if is_here else {})

        def read(variable: str) -> object:
            """A template may need a fact, which only the hosts in the run have."""
            with contextlib.nullcontext() if is_here else contextlib.suppress(UnreadableError):
                return source.value(name, variable)
            return None

        if is_here:
            return read_host_config(read, run.job.variables, is_compute=name in run.compute_names)
        return read_host_config(
            lambda variable: read(variable) if variable in _OF_NOVA else None, run.job.variables, is_compute=False
        )
