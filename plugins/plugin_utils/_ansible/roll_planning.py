"""The decisions of a drain or a roll that concern several hosts, each as one task."""

from __future__ import annotations

import os
from collections.abc import Mapping, Sequence
from dataclasses import replace

from ...module_utils._model.errors import GpuError
from .._config.host_config import HostConfig
from .._config.host_options import parse_host_options
from .._config.moves import DEFAULT_MOVES
from .._fleet.readings import without_departed
from .._fleet.snapshot import HostRecord, Snapshot
from .._fleet.unknown import Unknown
from .._maintenance.emptying import plan_rounds
from .._maintenance.forecast import forecast_roll
from .._maintenance.health import fleet_around
from .._maintenance.preview import plan_lines
from .._maintenance.readiness import driver_for, must_install
from .._maintenance.roll import schedule
from .._maintenance.summary import RollSummary
from .._maintenance.turn import Purpose, Round, Turn, Work
from .._plan.fleet.scope import about
from .._provision.deployer_call import require_callable
from .._provision.driver_file import check_driver_file
from .._provision.unapplied_inputs import call_in_turn, inputs_withdraw_devices
from .._verify.batches import chosen_flavors
from .deploying import survey_for_call
from .maintaining import health_policy
from .modules import Modules
from .reader import FleetReader
from .run import Run
from .store import RunStore
from .terminal import Terminal


def work_of(record: HostRecord, config: HostConfig) -> Work:
    with about(record.name):
        supplied = parse_host_options(config.host_options or {}).driver
    driver = driver_for(record.facts, supplied) if record.facts else None
    if driver and record.facts and must_install(record.facts, driver):
        check_driver_file(driver)
    moves = DEFAULT_MOVES if config.drain_moves is None else config.drain_moves
    return Work(moves=moves, driver=driver)


def _work_with_deployer(record: HostRecord, config: HostConfig) -> Work:
    work = work_of(record, config)
    if not config.call_options or record.error:
        return work
    survey = survey_for_call(record, config)
    with about(record.name):
        require_callable(survey, os.environ)
        return replace(work, deployer_call=call_in_turn(survey), leaves_withdrawal=inputs_withdraw_devices(survey))


class RollPlanner:
    def __init__(self, *, run: Run, store: RunStore, modules: Modules, terminal: Terminal) -> None:
        self._run, self._store, self._modules, self._terminal = run, store, modules, terminal
        self._reader = FleetReader(run, store, modules)

    def plan_own_hosts(self, names: Sequence[str]) -> None:
        configs = self._reader.configs()
        works = {
            name: replace(
                _work_with_deployer(self._reader.record(name), configs.get(name, HostConfig())),
                obstacle=self._store.driver_objection(name).load(),
                tasks=self._run.settings["gpu_maintain_tasks"] or None,
            )
            for name in names
            if name in self._run.compute_names
        }
        self.plan(self._reader.snapshot_for_moves(), works)

    def plan(self, snapshot: Snapshot, works: Mapping[str, Work]) -> None:
        run, purpose = self._run, self._run.job.purpose
        if purpose is None:
            raise ValueError(f"The job {run.job.name} drains no host.")
        fleet = fleet_around(self._reader.with_other_computes(snapshot))
        planned, turns = schedule(fleet, purpose, works, sizes=run.batch_sizes, now=snapshot.taken)
        if run.settings["gpu_verify_canaries"]:
            chosen_flavors(fleet, run.settings["gpu_verify_canary_flavors"])
        forecasts = {} if purpose is Purpose.RESUME else forecast_roll(fleet, planned, turns, health_policy(run))
        planned.is_carried = all(each.is_emptied for each in forecasts.values())
        self._terminal.show(plan_lines(fleet, planned, turns, forecasts))
        for name, turn in turns.items():
            self._store.host_turn(name).save(turn)
        self._store.schedule.save(planned)
        self._store.takes_batches.save(not self._modules.check_mode)
        self._store.seen_servers.save(frozenset(fleet.cloud.servers))

    def plan_moves(self, batch: Sequence[str]) -> dict[str, Round]:
        turns = [turn for turn in self._turns(batch).values() if turn.round or turn.needs_round]
        for turn in turns:
            turn.round = Round()
        if due := [turn for turn in turns if turn.needs_round]:
            try:
                self._plan_rounds(due)
            except (GpuError, Unknown) as error:
                for turn in due:
                    turn.failure = str(error)
        for turn in turns:
            self._store.host_turn(turn.name).save(turn)
        return {turn.name: turn.round for turn in turns}

    def _plan_rounds(self, turns: Sequence[Turn]) -> None:
        seen, planned = self._store.seen_servers.load(), self._store.schedule.load()
        fleet = fleet_around(without_departed(self._reader.snapshot_for_moves(), seen, [turn.name for turn in turns]))
        self._store.seen_servers.save(seen.union(fleet.cloud.servers))
        plan_rounds(fleet, turns, planned.after(turns[-1].name) if planned else [], health_policy(self._run))

    def summary(self) -> RollSummary | None:
        planned = self._store.schedule.load()
        return RollSummary(planned, self._turns(planned.hosts)) if planned else None

    def _turns(self, names: Sequence[str]) -> dict[str, Turn]:
        return {name: turn for name in names if (turn := self._store.host_turn(name).load())}
