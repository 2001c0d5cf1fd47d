"""Rolls over several hosts: their order, their failures, and kills at every call."""

from dataclasses import replace

import pytest
from unit.maintenance.nova import Troubles, kernel_of, reboots_of
from unit.maintenance.outline import Killed, Run
from unit.maintenance.sites import boot, site

from ansible_collections.gpufleet.compute.plugins.module_utils._model.errors import GpuError
from ansible_collections.gpufleet.compute.plugins.module_utils._model.kernel import NextKernel
from ansible_collections.gpufleet.compute.plugins.module_utils._model.maintenance import (
    DRAIN_REASON,
    ROLL_REASON,
    Progress,
)
from ansible_collections.gpufleet.compute.plugins.plugin_utils._maintenance.health import fleet_around
from ansible_collections.gpufleet.compute.plugins.plugin_utils._maintenance.roll import schedule
from ansible_collections.gpufleet.compute.plugins.plugin_utils._maintenance.turn import Purpose, Work


def reboots(tenants):
    return [reboots_of(host) for host in tenants.world.hosts.values()]


def reasons(tenants):
    return [host.disabled_reason for host in tenants.world.hosts.values()]


def has_records(tenants):
    return any(host.facts.maintenance != Progress() for host in tenants.world.hosts.values())


@pytest.mark.parametrize("serial", [1, 2])
def test_a_roll_that_is_killed_at_any_call_carries_on_and_reboots_no_host_twice(serial):
    options = {"moves": "live cold stop", "driver": "580.1", "serial": serial}
    for calls in range(500):
        tenants = site("mdev", hosts=3)
        guests = [boot(tenants, "mdev", host) for host in ("gpu1", "gpu1", "gpu2", "gpu2", "gpu3")]
        try:
            Run(tenants, "maintain", calls=calls, **options).carry_out()
            break
        except Killed:
            run = Run(tenants, "maintain", **options).carry_out()
        assert (reboots(tenants), reasons(tenants), has_records(tenants)) == ([1] * 3, [None] * 3, False), calls
        assert ({guest.state for guest in guests}, run.summary.failures) == ({"running"}, {})
    assert 50 < calls < 499


def test_the_preview_tells_whether_the_spare_capacity_carries_the_roll():
    tenants = site("mdev", hosts=3)
    for host in ("gpu1", "gpu1", "gpu2", "gpu2"):
        boot(tenants, "mdev", host)

    assert "carries the whole roll, with 6 live migrations" in Run(tenants, "maintain").preview
    assert "gpu2 and gpu3 cannot be emptied" in Run(tenants, "maintain", driver="580.1").preview
    boot(tenants, "mdev", "gpu3")
    assert "do not carry the whole roll: gpu1, gpu2 and gpu3 cannot be emptied" in Run(tenants, "maintain").preview


def test_a_host_that_cannot_be_emptied_keeps_all_its_guests_and_the_others_go_on():
    tenants = site("mdev", hosts=2)
    guests = [boot(tenants, "mdev"), boot(tenants, "mdev"), boot(tenants, "mdev", "gpu2", "stopped")]

    run = Run(tenants, "maintain").carry_out()

    assert [guest.gpu.host for guest in guests] == ["gpu1", "gpu1", "gpu2"]
    assert (reboots(tenants), reasons(tenants), run.tasks_ran) == ([0, 1], [None, None], ["gpu2"])
    assert run.summary.lines()[-1].endswith("run gpufleet.compute.maintain again with --limit gpu1.")


def test_an_unhealthy_host_stays_disabled_and_stops_the_roll_once_its_batch_is_back():
    tenants = site("mdev", hosts=3)
    guest = boot(tenants, "mdev")

    run = Run(tenants, "maintain", moves="stop", serial=2, troubles=Troubles(cards_die_at_boot={"gpu1"})).carry_out()

    assert (reboots(tenants), reasons(tenants), guest.state) == ([1, 1, 0], [ROLL_REASON, None, None], "stopped")
    assert "card-dead" in run.summary.failures["gpu1"]
    assert "Not begun: gpu3." in run.summary.lines()
    with pytest.raises(GpuError, match="An unfinished roll has disabled gpu1"):
        Run(tenants, "maintain", hosts=["gpu3"])
    assert Run(tenants, "resume", hosts=["gpu1"]).carry_out().summary.failures

    tenants.world.gpu1.gpus[0].changes = {}
    Run(tenants, "resume", hosts=["gpu1"]).carry_out()
    assert (reasons(tenants), guest.state) == ([None] * 3, "running")
    Run(tenants, "maintain", moves="stop").carry_out()
    assert (reboots(tenants), has_records(tenants)) == ([1, 1, 1], False)


def test_an_error_from_before_the_drain_keeps_no_host_out():
    tenants = site("mdev", hosts=1, cards=2)
    tenants.world.gpu1.gpus[0].changes = {"dead": True}

    assert Run(tenants, "maintain").carry_out().summary.failures == {}


def test_resume_on_all_hosts_gives_the_roll_up():
    tenants = site("mdev")
    with pytest.raises(Killed):
        Run(tenants, "maintain", calls=20).carry_out()

    Run(tenants, "resume").carry_out()

    assert (reasons(tenants), has_records(tenants)) == ([None, None], False)


@pytest.mark.parametrize(("tasks", "hosts"), [("/there/first.yml", ["gpu2"]), ("/here/second.yml", ["gpu1", "gpu2"])])
def test_an_open_roll_is_named_and_spares_no_host_other_tasks(tasks, hosts):
    tenants = site("mdev")

    def kill_in_the_second_turn(method):
        if tenants.world.gpu2.disabled_reason:
            raise Killed

    with pytest.raises(Killed):
        Run(tenants, "maintain", tasks="/here/first.yml", before=kill_in_the_second_turn).carry_out()

    assert "is still open" in Run(tenants, "resume", hosts=["gpu2"]).carry_out().summary.lines()[-1]
    assert Run(tenants, "maintain", tasks=tasks).carry_out().tasks_ran == hosts


def test_a_host_whose_new_driver_is_not_loaded_is_not_resumed():
    def kill_at_reboot(method):
        if method == "reboot":
            raise Killed

    tenants = site("mdev", hosts=1)
    guest = boot(tenants, "mdev")
    with pytest.raises(Killed):
        Run(tenants, "maintain", moves="stop", driver="580.1", before=kill_at_reboot).carry_out()

    run = Run(tenants, "resume").carry_out()

    assert "driver 580.1 should be loaded, and 570.1 is" in run.summary.failures["gpu1"]
    assert guest.state == "stopped"


def test_a_roll_lifts_neither_a_drain_nor_an_operators_reason():
    tenants = site("mdev")
    guests = [boot(tenants, "mdev"), boot(tenants, "mdev", "gpu2")]
    tenants.world.gpu2.disabled_reason = "A fan is broken"
    Run(tenants, "drain", hosts=["gpu1"], moves="stop").carry_out()

    run = Run(tenants, "maintain", moves="stop").carry_out()

    assert "leave it disabled ('A fan is broken')" in run.preview
    assert {"Returned to service: none.", "  gpu2: 'A fan is broken'"} <= set(run.summary.lines())
    assert (reboots(tenants), reasons(tenants)) == ([1, 1], [DRAIN_REASON, "A fan is broken"])
    assert [guest.state for guest in guests] == ["stopped", "running"]
    Run(tenants, "resume").carry_out()
    assert (reasons(tenants), guests[0].state) == ([None, "A fan is broken"], "running")


@pytest.mark.parametrize(("moves", "is_rebooted"), [("live", True), ("", False)])
def test_a_guest_that_is_started_during_the_work_is_not_rebooted(moves, is_rebooted):
    tenants = site("mdev")
    guest = boot(tenants, "mdev", state="stopped")
    runs = []

    def start_after_the_tasks(method):
        if runs[0].tasks_ran and guest.gpu.host == "gpu1":
            guest.state = "running"

    runs.append(Run(tenants, "maintain", hosts=["gpu1"], moves=moves, before=start_after_the_tasks))
    runs[0].carry_out()

    assert (reboots(tenants)[0], guest.state) == (is_rebooted, "running")
    assert bool(runs[0].summary.failures) != is_rebooted


@pytest.mark.parametrize(
    ("changes", "reason"),
    [
        ({"next": NextKernel("6.8")}, "boots the kernel 6.8 next, which lacks NVIDIA's driver 570.1"),
        ({"secure_boot": True}, "Secure Boot is on, and NVIDIA's modules for the kernel 6.1 are not signed"),
    ],
)
def test_a_host_that_would_come_back_without_its_driver_is_not_emptied(changes, reason):
    tenants = site("mdev")
    guest, gpu1 = boot(tenants, "mdev"), tenants.world.gpu1
    gpu1.changes["kernel"] = replace(kernel_of(gpu1), **changes)

    run = Run(tenants, "maintain").carry_out()

    assert reason in run.summary.unfinished["gpu1"][0]
    assert (reboots(tenants), guest.gpu.host) == ([0, 1], "gpu1")


def test_a_host_whose_vgpus_nothing_restores_is_not_rebooted():
    tenants = site("vf", hosts=1)
    tenants.world.gpu1.saved = None

    assert "Nothing would bring back" in Run(tenants, "maintain").carry_out().summary.unfinished["gpu1"][0]


@pytest.mark.parametrize(
    ("sizes", "batches"),
    [([1], "1 2 3 4 5"), ([2], "14 2 3 5"), ([1, "100%"], "1 2 3 45"), (["10%"], "1 2 3 4 5"), (["100%"], "145 2 3")],
)
def test_controllers_go_alone(sizes, batches):
    snapshot = site("whole", hosts=5).world.snapshot(None)
    hosts = tuple(replace(each, is_controller=each.name in ("gpu2", "gpu3", "ctl1")) for each in snapshot.hosts)
    works = {f"gpu{number}": Work() for number in range(1, 6)}

    planned, _ = schedule(fleet_around(replace(snapshot, hosts=hosts)), Purpose.MAINTAIN, works, sizes=sizes, now="")

    assert " ".join("".join(name[-1] for name in batch) for batch in planned.batches) == batches


def test_a_roll_that_leaves_a_withdrawal_unapplied_points_to_provision():
    run = Run(site("whole"), "maintain").carry_out()
    assert run.summary.lines()[-1] == "Next: there is nothing to do."

    run.turns["gpu1"].work = replace(run.turns["gpu1"].work, leaves_withdrawal=True)

    assert run.summary.lines()[-1] == (
        "Next: run gpufleet.compute.provision, which has still to withdraw devices from gpu1."
    )
