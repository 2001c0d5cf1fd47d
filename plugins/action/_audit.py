# Copyright: the gpufleet.compute contributors
# GNU General Public License v3.0+ (see COPYING or https://www.gnu.org/licenses/gpl-3.0.txt)

from __future__ import annotations

from datetime import UTC, datetime
from typing import Any, ClassVar

from ansible.utils.display import Display

from ..plugin_utils._ansible.action import ControllerAction
from ..plugin_utils._audit.collecting import collected_snapshot
from ..plugin_utils._audit.phrases import some
from ..plugin_utils._audit.policy import parse_acceptances, parse_fail_on
from ..plugin_utils._audit.provision_scope import ProvisionScope
from ..plugin_utils._audit.report import terminal
from ..plugin_utils._audit.report.audit import audit_of
from ..plugin_utils._audit.report.page import page
from ..plugin_utils._fleet.fleet import Fleet
from ..plugin_utils._fleet.snapshot_file import dump_snapshot, load_merged
from ..plugin_utils._report_dir import write_report


class ActionModule(ControllerAction):
    ARGUMENTS: ClassVar[dict[str, Any]] = {
        "computes": {"type": "list", "elements": "str", "required": True},
        "controllers": {"type": "list", "elements": "str", "required": True},
        "snapshots": {"type": "list", "elements": "str", "required": True},
        "fail_on": {"type": "str", "required": True},
        "ignore": {"type": "list", "elements": "raw", "required": True},
        "only_managed": {"type": "bool", "required": True},
        "report_dir": {"type": "str", "required": True},
    }

    def work(self, arguments: dict[str, Any], task_vars: dict[str, Any]) -> dict[str, Any]:
        now, folder = datetime.now(UTC), arguments["report_dir"]
        if arguments["snapshots"]:
            snapshot = load_merged(arguments["snapshots"])
        else:
            snapshot = collected_snapshot(arguments["computes"], arguments["controllers"], task_vars, now)
            # It is saved first, so that it is kept even if judging it fails.
            write_report(folder, {"snapshot.json": dump_snapshot(snapshot), "audit.json": None, "audit.html": None})
        severities, acceptances = parse_fail_on(arguments["fail_on"]), parse_acceptances(arguments["ignore"])
        for lapsed in (each for each in acceptances if each.has_lapsed(now.date())):
            Display().warning(f"The entry of gpu_audit_ignore for {lapsed.id} ended on {lapsed.until}.")

        fleet = Fleet(snapshot)
        audit = audit_of(fleet, acceptances, now.date())
        root = write_report(folder, {"audit.json": audit.json(), "audit.html": page(fleet, audit)})
        failing = [finding for finding in audit.findings if finding.severity in severities]
        if failing and arguments["only_managed"]:
            orders = {host.name: task_vars["hostvars"][host.name].get("gpu_plan_orders") for host in fleet.hosts}
            managed = ProvisionScope(fleet, [name for name, each in orders.items() if each and each["pending"]])
            failing = [finding for finding in failing if finding in managed]
        ids, where = some(dict.fromkeys(each.id for each in failing)), f"The fixes are in {root / 'audit.html'}."
        return {
            "lines": [*terminal.lines(audit), f"{terminal.summary(audit)}. Report: {root / 'audit.html'}"],
            "failure": f"The audit found {ids}. {where}" if failing else None,
        }
