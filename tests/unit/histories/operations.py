"""Drains, rolls and decommissionings as events of a history. Most are killed once, and then run again."""

import contextlib

from unit.maintenance.nova import Troubles, reboots_of
from unit.maintenance.outline import Killed, Run
from unit.plan.world import left_to_do

from ansible_collections.gpufleet.compute.plugins.module_utils._model.errors import GpuError
from ansible_collections.gpufleet.compute.plugins.module_utils._model.maintenance import Progress
from ansible_collections.gpufleet.compute.plugins.plugin_utils._steps.runner import steps_in_order

OPERATIONS = ("drain", "maintain", "decommission")
MOVES = ("live", "live cold", "live cold stop", "cold stop", "live stop")


class Operations:
    def __init__(self, history, one, other):
        self._history, self._world, self._tenants = history, history.world, history.tenants
        self._host = list(self._world.hosts)[one % len(self._world.hosts)]
        self._choice, self._calls = one, other if other < 48 else -1
        refusing = set(list(self._world.hosts)[-1:]) if one % 7 == 0 else set()
        self._troubles = Troubles(refusing_hosts=refusing, live_migrations_fail=one % 4 == 0)

    def drain(self):
        before, gives_up = self._guests(), self._calls % 3 == 0
        self._run("drain", hosts=[self._host], calls=self._calls // 3)
        if not gives_up:
            run = self._run("drain", hosts=[self._host])
            is_empty = not any(domain.running for domain in self._world.hosts[self._host].domains)
            assert is_empty or run.summary.unfinished, "A host with a running guest was called drained."
            self._history.seen["drained" if is_empty else "not drained"] += 1
        self._run("resume", hosts=[self._host], calls=self._choice % 8)
        self._run("resume", hosts=[self._host])
        self._check_all_is_back(before)

    def maintain(self):
        before, reboots = self._guests(), {name: reboots_of(host) for name, host in self._world.hosts.items()}
        driver = f"{580 + self._history.seen['rolls']}.1" if self._choice % 2 else None
        options = {"driver": driver, "serial": 1 + (self._choice % 5 == 0)}
        run = self._run("maintain", calls=self._calls, **options)
        if run is None and any(host.facts.maintenance != Progress() for host in self._world.hosts.values()):
            run = self._run("maintain", **options)
        self._history.seen["rolls"] += 1
        for name, host in self._world.hosts.items():
            count = reboots_of(host) - reboots[name]
            assert count <= 1, f"{name} was rebooted twice."
            assert count or run is None or name in run.summary.unfinished or run.schedule.carries_on
            assert not (count and driver) or host.facts.vgpu_driver == driver
            self._history.seen["rebooted" if count else "skipped"] += 1
        self._check_all_is_back(before)

    def decommission(self):
        history, host = self._history, self._world.hosts[self._host]
        able = {name for name in history.able_to_move() if not history.lacks_cards()}
        had_pools = host.saved and len(host.saved.cards) == len(host.gpus)

        def plan():
            return self._world.leaving(history.pools, self._host)

        try:
            steps = plan()
        except GpuError:
            history.seen["not decommissioned"] += 1
            return
        with contextlib.suppress(Killed):
            history.calls_left = self._calls % 16
            history.take(steps_in_order(steps, plan, [[self._host]]))
        history.calls_left = -1
        history.take(steps_in_order(plan(), plan, [[self._host]]))
        assert left_to_do(plan()) == []
        assert host.saved is None
        assert not had_pools or (host.providers, host.offers) == ({}, [])
        assert able <= history.able_to_move(), "A server can no longer move or unshelve."
        history.seen["decommissioned"] += 1
        history.provision()

    def _run(self, purpose, **options):
        """None if it was killed."""
        moves, after = MOVES[self._choice % len(MOVES)], self._history.check_devices_and_files
        try:
            run = Run(self._tenants, purpose, moves=moves, troubles=self._troubles, after=after, **options).carry_out()
        except Killed:
            self._history.seen["killed"] += 1
            return None
        assert run.summary.failures == {}
        for turn in run.turns.values():
            self._history.seen.update(f"{step.move.value} move" for step in turn.done if hasattr(step, "move"))
            self._history.seen.update("reverted" for each in turn.failed_moves if each.was_reverted)
        return run

    def _guests(self):
        return {guest.name: (guest.state, guest.gpu and guest.gpu.kind, guest.booked) for guest in self._tenants.guests}

    def _check_all_is_back(self, before):
        assert self._guests() == before, "A server is not as it was."
        for host in self._world.hosts.values():
            assert (host.disabled_reason, host.facts.maintenance) == (None, Progress())
