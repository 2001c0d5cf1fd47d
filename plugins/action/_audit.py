# Copyright: the gpufleet.compute contributors
# GNU General Public License v3.0+ (see COPYING or https://www.gnu.org/licenses/gpl-3.0.txt)

from __future__ import annotations

from typing import Any, ClassVar

from ..module_utils._model.errors import GpuError
from ..plugin_utils._ansible.action import RoleAction
from ..plugin_utils._ansible.reader import FleetReader
from ..plugin_utils._audit.outcome import AuditOutcome, run_audit, save_snapshot
from ..plugin_utils._audit.provision_scope import ProvisionScope
from ..plugin_utils._audit.report import terminal
from ..plugin_utils._fleet.fleet import Fleet
from ..plugin_utils._fleet.snapshot_file import load_merged
from ..plugin_utils._repair.plan import REPAIRABLE


class ActionModule(RoleAction):
    ARGUMENTS: ClassVar[dict[str, Any]] = {"only_pools": {"type": "bool", "default": False}}

    def work(self, arguments: dict[str, Any]) -> dict[str, Any]:
        run = self.current_run
        if saved := run.settings["gpu_audit_snapshots"]:
            snapshot = load_merged(saved)
        else:
            snapshot = FleetReader(run, self.store, self.modules).snapshot_for_audit()
            save_snapshot(snapshot, run.report_dir)
        self.terminal.warn(run.audit_policy.warnings)
        fleet = Fleet(snapshot)
        scope = ProvisionScope(fleet, self.store.pending_hosts.load()) if arguments["only_pools"] else None
        outcome = run_audit(fleet, run.audit_policy, run.report_dir, scope)
        self.terminal.show([*terminal.lines(outcome.audit), f"Audit: {outcome.summary}", f"Next: {_next(outcome)}"])
        if outcome.failure:
            raise GpuError(outcome.failure)
        return {}


def _next(outcome: AuditOutcome) -> str:
    found = {finding.id for finding in outcome.audit.findings}
    if found & REPAIRABLE:
        return "see what can be repaired with gpufleet.compute.repair --check. The report has the other fixes."
    return "apply the fixes in the report, and audit again." if found else "there is nothing to do."
