# Copyright: the gpufleet.compute contributors
# GNU General Public License v3.0+ (see COPYING or https://www.gnu.org/licenses/gpl-3.0.txt)

from __future__ import annotations

from collections.abc import Mapping
from typing import Any

from ..module_utils._model.errors import GpuError
from ..plugin_utils._ansible.action import RoleAction
from ..plugin_utils._ansible.reader import FleetReader
from ..plugin_utils._ansible.repairing import repairs_for
from ..plugin_utils._ansible.roll_planning import RollPlanner
from ..plugin_utils._audit.outcome import AuditOutcome, run_audit, save_snapshot
from ..plugin_utils._audit.provision_scope import ProvisionScope
from ..plugin_utils._audit.report import terminal
from ..plugin_utils._config.host_config import HostConfig
from ..plugin_utils._fleet.fleet import Fleet
from ..plugin_utils._provision.deployer_call import without_passwords_of
from ..plugin_utils._provision.summary import Summary
from ..plugin_utils._repair import report
from ..plugin_utils._steps.stages import HostSteps, Stage

_RUN_AGAIN = "Run again once those guests have gone."
_NOT_APPLIED = "The deployer has not applied its inputs here, so the host is pending. The summary above says why."


class ActionModule(RoleAction):
    def work(self, arguments: dict[str, Any]) -> dict[str, Any]:
        summary, outcome = self._summary(), None
        if self.current_run.job.ends_with_audit and not self.modules.check_mode:
            outcome = self._audit()
            summary.audit, summary.has_findings = outcome.summary, bool(outcome.audit.findings)
        self.terminal.show(summary.lines())
        if outcome and outcome.failure:
            raise GpuError(outcome.failure)
        held = {name: " ".join([*cards, _RUN_AGAIN]) for name, cards in summary.held.items() if cards}
        failed = {name: " ".join(texts) for name, texts in summary.failed.items() if texts}
        return {"failures": held | dict.fromkeys(summary.left_by_deployer, _NOT_APPLIED) | failed}

    def _summary(self) -> Summary:
        run = self.current_run
        steps = {name: self.store.steps(name).load() for name in run.hosts}
        journals = {name: self.store.journal(name).load() for name in (*run.hosts, None)}
        summary = Summary(
            playbook="gpufleet.compute.reinstate" if run.is_reinstatement else f"gpufleet.compute.{run.job.name}",
            next_role=run.job.next_role,
            is_decommissioning=run.job.is_decommissioning,
            unread=FleetReader(run, self.store, self.modules).unread_hosts(),
            has_findings=self.store.findings_are_left.load(),
            is_preview=self.modules.check_mode,
            pending=self._pending(steps),
            held={name: own.held for name, own in steps.items() if run.job.is_provisioning},
            failed={name: journal.failures for name, journal in journals.items()},
        )
        if self.modules.check_mode:
            summary.add_preview(self.store.shown_steps.load())
        else:
            summary.add_journals(journals)
            if run.may_call_deployer:
                summary.add_calls(steps, journals, self.store.calls.load())
        roll = RollPlanner(run=run, store=self.store, modules=self.modules, terminal=self.terminal).summary()
        if roll:
            summary.add_roll(roll)
        return summary

    def _pending(self, steps: Mapping[str, HostSteps]) -> dict[str | None, list[str]]:
        run, foreseen = self.current_run, self.store.foreseen_pending.load()
        only_hardware = run.job.stages == (Stage.HARDWARE,)
        configs = FleetReader(run, self.store, self.modules).configs()
        return {
            name: [
                without_passwords_of(configs.get(name, HostConfig()), each.text)
                for each in foreseen.get(name, own.pending)
                if each.holds_up_hardware or not only_hardware
            ]
            for name, own in steps.items()
        }

    def _audit(self) -> AuditOutcome:
        """Provisioning fails only on what its pools manage. A repair lists what it leaves for a person."""
        run = self.current_run
        snapshot = FleetReader(run, self.store, self.modules).snapshot_for_audit()
        save_snapshot(snapshot, run.report_dir)
        self.terminal.warn(run.audit_policy.warnings)
        fleet = Fleet(snapshot)
        scope = ProvisionScope(fleet, self.store.pending_hosts.load()) if run.job.is_provisioning else None
        outcome = run_audit(fleet, run.audit_policy, run.report_dir, scope)
        self.terminal.show(terminal.lines(outcome.audit, explains=run.job.is_provisioning))
        if not run.job.is_provisioning:
            left = repairs_for(run, FleetReader(run, self.store, self.modules), fleet, outcome.audit.findings)
            self.terminal.show(report.remainder(left))
        return outcome
