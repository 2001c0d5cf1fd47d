"""Runs the maintenance roles on a world of values. It follows their task files, so their order is what is tested."""

from datetime import date
from functools import cache
from pathlib import Path

import yaml
from unit.maintenance.nova import MaintainedHost, Troubles

from ansible_collections.gpufleet.compute.plugins.plugin_utils._audit.findings import ERROR
from ansible_collections.gpufleet.compute.plugins.plugin_utils._audit.outcome import AuditPolicy
from ansible_collections.gpufleet.compute.plugins.plugin_utils._config.host_options import Driver
from ansible_collections.gpufleet.compute.plugins.plugin_utils._config.moves import Move
from ansible_collections.gpufleet.compute.plugins.plugin_utils._maintenance.emptying import plan_rounds
from ansible_collections.gpufleet.compute.plugins.plugin_utils._maintenance.forecast import forecast_roll
from ansible_collections.gpufleet.compute.plugins.plugin_utils._maintenance.health import fleet_around
from ansible_collections.gpufleet.compute.plugins.plugin_utils._maintenance.preview import plan_lines
from ansible_collections.gpufleet.compute.plugins.plugin_utils._maintenance.roll import schedule
from ansible_collections.gpufleet.compute.plugins.plugin_utils._maintenance.stages import Checks, Stages, TurnStage
from ansible_collections.gpufleet.compute.plugins.plugin_utils._maintenance.summary import RollSummary
from ansible_collections.gpufleet.compute.plugins.plugin_utils._maintenance.turn import Purpose, Round, Work

ROLES = Path(__file__).parents[3] / "roles"
POLICY = AuditPolicy(fail_on=(ERROR,), acceptances=(), today=date(2026, 1, 1))


class Killed(BaseException):
    """No `except GpuError` catches it. The clean-up in a `finally` meets it again, and so does not happen either."""


class Watched:
    """Calls `before` and `after` around each call of a target."""

    check_mode = False

    def __init__(self, target, before, after):
        self._target, self._before, self._after = target, before, after

    @property
    def maintenance(self):
        return self

    def __getattr__(self, method):
        def call(*arguments, **keywords):
            self._before(method)
            try:
                return getattr(self._target, method)(*arguments, **keywords)
            finally:
                self._after()

        return call


@cache
def tasks_of(role, file):
    return yaml.safe_load((ROLES / role / "tasks" / f"{file.removesuffix('.yml')}.yml").read_text())


class Run:
    """`calls` is how many calls of a target succeed before the run is killed."""

    def __init__(self, tenants, purpose, *, hosts=None, moves="live", driver=None, serial=1, calls=-1, **more):
        self._tenants, self._world, self._calls = tenants, tenants.world, calls
        self._troubles, self._after = more.get("troubles") or Troubles(), more.get("after") or tenants.publish
        self._before = more.get("before") or (lambda method: None)
        self.purpose, self.tasks_ran = Purpose(purpose), []
        targets = {name: MaintainedHost(tenants, name, self._troubles) for name in self._world.hosts}
        self._targets = {name: Watched(target, self._count, self._after) for name, target in targets.items()}
        tenants.publish()
        work = Work(moves=tuple(map(Move, moves.split())), driver=driver and Driver(driver), tasks=more.get("tasks"))
        fleet, sizes = fleet_around(self.snapshot()), [serial] if self.purpose.reboots else None
        works = dict.fromkeys(hosts or self._world.hosts, work)
        self.schedule, self.turns = schedule(fleet, self.purpose, works, sizes=sizes, now="2026-01-01T00:00:00Z")
        is_planned = self.purpose is not Purpose.RESUME
        self.forecasts = forecast_roll(fleet, self.schedule, self.turns, POLICY) if is_planned else {}
        self.preview = "\n".join(plan_lines(fleet, self.schedule, self.turns, self.forecasts))
        self.summary = RollSummary(self.schedule, self.turns)

    def carry_out(self):
        if not self.purpose.reboots:
            self._follow(f"gpu_{self.purpose.value}", self.purpose.value, self.schedule.order)
            return self
        self._stage(TurnStage.BEGIN, self.schedule.hosts)
        for batch in self.schedule.batches:
            self._follow("gpu_maintain", "turn", batch)
            if self.summary.failures:
                return self
        self._stage(TurnStage.END, self.schedule.hosts)
        return self

    def snapshot(self):
        return self._world.snapshot(None)

    def _count(self, method):
        if self._calls == 0:
            raise Killed
        self._calls -= 1
        self._before(method)

    def _follow(self, role, file, batch):
        for task in tasks_of(role, file):
            if stage := task.get("gpufleet.compute._maintain", {}).get("stage"):
                self._stage(TurnStage(stage), batch)
            elif task.get("gpufleet.compute._roll") == {"stage": "moves"}:
                self._plan_moves(batch)
            elif "gpufleet.compute._move" in task:
                self._move(batch)
            elif "block" in task:
                self.tasks_ran += [name for name in batch if self.turns[name].needs_tasks]
            elif other := task.get("ansible.builtin.import_role"):
                self._follow(other["name"].rpartition(".")[2], other["tasks_from"], batch)
            elif (other := task.get("ansible.builtin.import_tasks")) or (
                (other := task.get("ansible.builtin.include_tasks")) and any(self.turns[n].round for n in batch)
            ):
                self._follow(role, other, batch)

    def _stages(self, name, connected):
        return Stages(self.turns[name], _Site(self._targets[connected], self.snapshot), Checks(policy=POLICY))

    def _stage(self, stage, names):
        for name in names:
            self._stages(name, name).run(stage)

    def _plan_moves(self, batch):
        for name in batch:
            self.turns[name].round = Round()
        if due := [self.turns[name] for name in batch if self.turns[name].needs_round]:
            plan_rounds(fleet_around(self.snapshot()), due, self.schedule.after(batch[-1]), POLICY)

    def _move(self, batch):
        for name in batch:
            for step in self.turns[name].round.moves:
                self._stages(name, step.destination.inventory_name or name).move(step)


class _Site:
    def __init__(self, target, snapshot):
        self._target, self.probe, self.snapshot = target, target.probe, snapshot

    def take(self, step):
        step.run(self._target)
