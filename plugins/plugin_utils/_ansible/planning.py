"""Planning for all hosts at once, as one task: reading the cloud, refusing what cannot work, and showing the steps."""

from __future__ import annotations

import os
from collections.abc import Callable, Mapping
from typing import Any

from ...module_utils._model.errors import GpuError
from ...modules import gpu_flavor
from .. import _boot_archive
from .._fleet.fleet import Fleet
from .._fleet.snapshot import Snapshot
from .._fleet.survey import Survey, survey_of
from .._plan.fleet.declared import check_unused_entries, flavors_to_rehearse
from .._plan.fleet.leftovers import Leftovers, leftovers_of
from .._plan.fleet.plan import FleetPlan, plan_fleet
from .._plan.fleet.request import Request
from .._plan.fleet.scope import about
from .._plan.report import report_files
from .._plan.sequence import sequence
from .._provision import preview
from .._provision.deployer_call import require_callable
from .._provision.deployer_dir import Rehearsal, completed, rehearse
from .._provision.draining import works_of
from .._provision.driver_file import check_driver_file
from .._provision.forecast import Forecast, first_round_only, forecast
from .._provision.judgement import describe, judge_forecast
from .._report_dir import write_report
from .._steps.cloud import SetFlavors
from .._steps.nova import WriteDeployerInputs
from .._steps.stages import FleetSteps, Stage
from .._steps.step import Step
from .modules import Modules
from .reader import FleetReader
from .roll_planning import RollPlanner
from .run import Run
from .store import RunStore
from .terminal import Terminal


class Planner:
    def __init__(
        self, *, run: Run, store: RunStore, modules: Modules, terminal: Terminal, hostvars: Mapping[str, Any]
    ) -> None:
        self._run, self._store, self._modules, self._terminal, self._hostvars = run, store, modules, terminal, hostvars
        self._reader = FleetReader(run, store, modules)

    def plan(self) -> None:
        """Make the first plan of a run. All that is refused here is refused before any change."""
        snapshot = self._reader.take_snapshot(strict=True)
        self._store.snapshot_is_outdated.save(False)
        request = self._request(snapshot)
        for survey in request.surveys:
            with about(survey.name):
                require_callable(survey, os.environ)
        plan, steps, rehearsal = self._checked_plan(request)
        flavors_differ = self._rehearse_flavors(plan)
        is_repair = self._run.job.is_repair
        foreseen = first_round_only(plan, steps) if is_repair else self._forecast(request, plan, steps, rehearsal)
        notes = self._judge(snapshot, foreseen)

        shown = preview.shown_steps(foreseen, self._run.job.shown_stages, _idle_test(rehearsal, flavors_differ))
        self._terminal.show([*preview.plan_lines(foreseen, shown), *notes])
        if self._run.job.purpose and (works := works_of(plan, self._reader.configs())):
            self._terminal.show(["These hosts are drained for their reboots, before any card changes."])
            roll = RollPlanner(run=self._run, store=self._store, modules=self._modules, terminal=self._terminal)
            roll.plan(snapshot, works)
        self._store.shown_rows.save(preview.rows_by_host(foreseen))
        all_shown = self._store.shown_steps.load()  # a repair has shown its own steps before
        for name, own in shown.items():
            all_shown.setdefault(name, []).extend(each.step for each in own)
        self._store.shown_steps.save(all_shown)
        if self._run.may_call_deployer and self._modules.check_mode:
            self._store.foreseen_pending.save(preview.pending_after_calls(foreseen, steps))
        self._save(steps)

    def update(self) -> None:
        """Plan again after a round, from what the changed hosts show now."""
        snapshot = self._reader.take_snapshot(strict=True)
        request = self._request(snapshot)
        plan, steps, rehearsal = self._checked_plan(request)
        is_certain = not any(host.provisional or host.preparation.is_needed for host in plan.scope.hosts)
        notes = []
        if is_certain and self._judges and not self._store.plan_is_judged.load():
            notes = self._judge(snapshot, self._forecast(request, plan, steps, rehearsal))

        rows = preview.rows_by_host(Forecast(plan=plan))
        changed = {name: rows[name] for name in rows if self._store.journal(name).load().rounds}
        shown = self._store.shown_rows.load()
        self._terminal.show([*preview.changed_rows(shown, changed), *notes])
        self._store.shown_rows.save(shown | changed)
        self._save(steps)

    def _request(self, snapshot: Snapshot) -> Request:
        return Request(
            surveys=completed(self._surveys(snapshot), self._run.computes, self._hostvars),
            computes=self._run.computes,
            controllers=self._run.controllers,
            cloud=snapshot.cloud,
            pci_in_placement=self._run.settings["gpu_nova_pci_in_placement"],
            check_mode=self._modules.check_mode,
            configures_nova=self._run.job.stages != (Stage.HARDWARE,),
            leftovers=self._leftovers(snapshot) if self._run.job.is_decommissioning else None,
            isolate_hosts=self._run.settings["gpu_isolate_hosts"],
        )

    def _leftovers(self, snapshot: Snapshot) -> Leftovers:
        fleet = Fleet(self._reader.with_other_computes(snapshot))
        return leftovers_of(fleet, retires_services=self._run.settings["gpu_decommission_service"])

    def _surveys(self, snapshot: Snapshot) -> list[Survey]:
        """A host that could not be read whole counts as unseen."""
        configs, dead_cards = self._reader.configs(), self._store.dead_cards.load()
        faulty_cards = self._store.faulty_cards.load()
        return [
            survey_of(
                record,
                configs[record.name],
                dead_cards=tuple(dead_cards.get(record.name, ())) if self._run.job.is_repair else None,
                faulty_cards=faulty_cards.get(record.name),
                is_leaving=self._run.job.is_decommissioning,
            )
            for record in snapshot.hosts
            if record.nova and not record.error
        ]

    def _checked_plan(self, request: Request) -> tuple[FleetPlan, FleetSteps, Rehearsal]:
        plan = plan_fleet(request)
        warnings = [*plan.warnings, *check_unused_entries(plan.scope)]
        rehearsal = rehearse(plan)
        for host in plan.scope.hosts:
            if driver := host.preparation.install:
                check_driver_file(driver)
        steps = sequence(
            plan, boot_code=_boot_archive.digest(), check_mode=request.check_mode, is_written=rehearsal.is_written
        )
        write_report(self._run.report_dir, report_files(plan))
        self._terminal.warn([*rehearsal.warnings, *warnings])
        return plan, steps, rehearsal

    def _rehearse_flavors(self, plan: FleetPlan) -> bool:
        """Refuse a flavor that cannot be made, also one that still waits for its cards. Return whether any differs."""
        flavors = flavors_to_rehearse(plan)
        if not flavors:
            return False
        # A role that makes no flavors may not have been given gpu_flavors_recreate.
        recreate = self._run.settings["gpu_flavors_recreate"] or Stage.FLAVORS not in self._run.job.stages
        with self._modules.cloud_call(gpu_flavor, check_mode=True, flavors=flavors, recreate=recreate) as call:
            return bool(gpu_flavor.work(call)["changed"]) or any(host.provisional for host in plan.scope.hosts)

    def _forecast(self, request: Request, plan: FleetPlan, steps: FleetSteps, rehearsal: Rehearsal) -> Forecast:
        foreseen = forecast(request, plan, steps, _boot_archive.digest(), rehearsal.is_written)
        self._terminal.warn([foreseen.warning] if foreseen.warning else [])
        return foreseen

    @property
    def _judges(self) -> bool:
        """A role that is used alone takes only some of the steps, so the prediction does not hold for it."""
        return self._run.job.ends_with_audit and not self._run.job.is_repair

    def _judge(self, snapshot: Snapshot, foreseen: Forecast) -> list[str]:
        """Raise if the plan adds an error. Return the lines about other errors that it leads to."""
        if not self._judges:
            return []
        judgement = judge_forecast(snapshot, foreseen, self._run.audit_policy)
        if judgement.refusal:
            raise GpuError(judgement.refusal)
        self._store.plan_is_judged.save(not (foreseen.guessed or foreseen.unknown))
        if not judgement.others:
            return []
        return ["After this run, the audit is expected to find:", *(f"  {each}" for each in describe(judgement.others))]

    def _save(self, steps: FleetSteps) -> None:
        for name in self._run.hosts:
            own = steps.of_host(name)
            self._store.steps(name).save(own)
            if own.refusal:
                self.give_up(name, own.refusal)
        self._store.steps(None).save(steps.cloud)
        self._store.pending_hosts.save([name for name, own in steps.hosts.items() if own.pending])
        self._store.plan_is_outdated.save(False)

    def give_up(self, name: str, reason: str) -> None:
        """In a repair, a host that has no plan holds up no other, and stays in the run for the audit."""
        journal = self._store.journal(name).load()
        if not journal.has_given_up:
            journal.failures.append(reason)
            journal.has_given_up = True
            self._store.journal(name).save(journal)


def _idle_test(rehearsal: Rehearsal, flavors_differ: bool) -> Callable[[Step], bool]:
    """The test for a routine step that its rehearsal has shown to change nothing."""

    def is_idle(step: Step) -> bool:
        if isinstance(step, WriteDeployerInputs):
            return rehearsal.is_written(step.change)
        return isinstance(step, SetFlavors) and not flavors_differ

    return is_idle
