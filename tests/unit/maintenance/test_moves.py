"""How each guest moves, or why it cannot."""

from dataclasses import replace

import pytest
from unit.maintenance.nova import Troubles
from unit.maintenance.outline import Killed, Run
from unit.maintenance.sites import FIRST, SECOND, boot, pool, site

from ansible_collections.gpufleet.compute.plugins.module_utils._model.hardware import Domain
from ansible_collections.gpufleet.compute.plugins.module_utils._model.maintenance import DRAIN_REASON


def drain(tenants, moves="live", **options):
    return Run(tenants, "drain", hosts=["gpu1"], moves=moves, **options)


@pytest.mark.parametrize(
    ("kind", "moves", "fate", "reason"),
    [
        ("mdev", "live cold", "moves live to gpu2.", ""),
        ("mdev", "cold live", "moves cold to gpu2, and restarts.", ""),
        ("vf", "live", "moves live to gpu2.", ""),
        ("untagged", "live cold", "moves cold to gpu2", "Not live, because its pool lacks `live_migratable: true`"),
        ("whole", "live", "cannot leave.", "Not live, because a whole card that is passed through cannot migrate"),
        ("whole", "live stop", "is stopped until the host returns.", "Not live"),
        ("mdev", "", "cannot leave.", "gpu_drain_moves allows no move."),
    ],
)
def test_the_first_allowed_way_that_works_is_taken_as_the_preview_says(kind, moves, fate, reason):
    tenants = site(kind)
    guest = boot(tenants, kind)
    run = drain(tenants, moves)

    run.carry_out()

    assert f"ACTIVE, project unknown) {fate}" in run.preview
    assert reason in run.preview
    assert (guest.gpu.host, guest.state) == (
        "gpu2" if "moves" in fate else "gpu1",
        "stopped" if "stop" in fate else "running",
    )
    assert bool(run.summary.unfinished) == ("cannot" in fate)
    assert tenants.world.gpu1.disabled_reason == DRAIN_REASON


def old_nova(host):
    host.version = "28.1.0"


def old_libvirt(host):
    host.libvirt_version = "8.0.0"


def newer_driver(host):
    host.changes["vgpu_driver"] = "580.2"


def disabled(host):
    host.disabled_reason = "A fan is broken"


def dead_card(host):
    host.gpus[1].changes = {"dead": True}


@pytest.mark.parametrize(
    ("name", "change", "reason"),
    [
        ("gpu1", old_nova, "this host has Nova 28.1.0, and it takes 29 (2024.1) to live-migrate a guest with an mdev"),
        ("gpu2", old_nova, "gpu2 has Nova 28.1.0"),
        ("gpu2", old_libvirt, "gpu2 has libvirt 8.0.0, and it takes 8.6"),
        ("gpu2", newer_driver, "gpu2 has NVIDIA's driver 580.2, and this host has 570.1"),
        ("gpu2", disabled, "no host that could take it is open: gpu2 is disabled"),
        ("gpu2", dead_card, "gpu2 has the error card-dead"),
    ],
)
def test_the_preview_names_what_rules_out_a_live_migration(name, change, reason):
    tenants = site("mdev", cards=2, pools=[pool("mdev", resource_class="VGPU")])
    boot(tenants, "mdev")
    change(tenants.world.hosts[name])

    assert f"Not live, because {reason}" in drain(tenants).preview


def test_a_vgpu_guest_never_goes_to_an_older_branch_of_the_driver():
    tenants = site("mdev")
    boot(tenants, "mdev")
    newer_driver(tenants.world.gpu1)

    assert "Not cold, because gpu2 has NVIDIA's driver 570.1, and this host has 580.2" in drain(tenants, "cold").preview


def test_a_guest_is_not_given_another_profile_under_the_same_class():
    tenants = site("mdev", pools=[pool("mdev", resource_class="VGPU")])
    other = site("mdev", pools=[pool("mdev", resource_class="VGPU", profile="V100-4Q")])
    tenants.world.hosts["gpu2"] = other.world.gpu2
    boot(tenants, "mdev")

    assert "no other host offers its kind of GPU" in drain(tenants, "cold").preview


def test_a_drain_moves_what_fits_and_names_the_rest():
    tenants = site("mdev")
    guests = [boot(tenants, "mdev"), boot(tenants, "mdev"), boot(tenants, "mdev", "gpu2")]

    run = drain(tenants).carry_out()

    assert sorted(guest.gpu.host for guest in guests) == ["gpu1", "gpu2", "gpu2"]
    assert "there is no room on gpu2" in run.summary.unfinished["gpu1"][0]


def test_hosts_that_are_drained_together_do_not_count_on_each_other_or_on_the_same_room():
    tenants = site("whole", hosts=3)
    guests = [boot(tenants, "whole", "gpu1"), boot(tenants, "whole", "gpu2")]

    run = Run(tenants, "drain", hosts=["gpu1", "gpu2"], moves="cold").carry_out()

    assert [guest.gpu.host for guest in guests] == ["gpu3", "gpu2"]
    assert run.turns["gpu2"].failed_moves == []


def test_a_stopped_server_moves_only_cold_and_stays_stopped():
    tenants = site("mdev")
    guest = boot(tenants, "mdev", state="stopped")

    assert drain(tenants).carry_out().summary.unfinished == {}
    assert guest.gpu.host == "gpu1"
    drain(tenants, "live cold").carry_out()
    assert (guest.gpu.host, guest.state) == ("gpu2", "stopped")


def test_no_guest_is_stopped_for_a_host_that_stays_busy():
    tenants = site("whole", hosts=1, cards=2)
    guests = [boot(tenants, "whole"), boot(tenants, "whole", state="paused")]

    run = drain(tenants, "live cold stop").carry_out()

    assert [guest.state for guest in guests] == ["running", "paused"]
    assert (
        "Not stopped, because Nova does not allow that for a server that is PAUSED" in run.summary.unfinished["gpu1"][0]
    )


def test_a_domain_that_is_no_server_and_a_tenants_resize_keep_the_host_busy():
    tenants = site("whole", cards=2)
    resized = boot(tenants, "whole")
    tenants.act("move", resized, 0)

    def with_stray():
        tenants.publish()
        tenants.world.gpu1.domains.append(Domain("by-hand", "1", running=True))

    run = drain(tenants, "cold stop", after=with_stray).carry_out()

    stray, resize = run.summary.unfinished["gpu1"]
    assert "running guest 'by-hand' is no server" in stray
    assert "Its owner must confirm or revert" in resize
    assert resized.state == "unconfirmed"


def test_a_host_that_nova_refuses_is_followed_by_another():
    tenants = site("mdev", hosts=3)
    guest = boot(tenants, "mdev")

    run = drain(tenants, troubles=Troubles(refusing_hosts={"gpu2"})).carry_out()

    assert guest.gpu.host == "gpu3"
    assert [each.destination for each in run.turns["gpu1"].failed_moves] == ["gpu2"]


@pytest.mark.parametrize("state", ["running", "paused"])
def test_a_failed_live_migration_leaves_the_server_as_it_was(state):
    tenants = site("mdev")
    guest = boot(tenants, "mdev", state=state)

    run = drain(tenants, troubles=Troubles(live_migrations_fail=True)).carry_out()

    assert (guest.gpu.host, guest.state) == ("gpu1", state)
    assert "the move to gpu2 failed (Nova says: The migration was rolled back)" in run.summary.unfinished["gpu1"][0]


def test_a_move_that_takes_another_pools_card_is_reverted_and_not_risked_again():
    tenants = site("whole", hosts=3, cards=2, pools=[pool("other", cards=FIRST), pool("whole", cards=SECOND)])
    guest = boot(tenants, "whole")

    run = drain(tenants, "cold").carry_out()

    assert "Nova may give it a free card of another pool" in run.preview
    assert (guest.gpu.host, guest.state) == ("gpu1", "running")
    assert [each.was_reverted for each in run.turns["gpu1"].failed_moves] == [True]

    boot(tenants, "other", "gpu3")
    run = drain(tenants, "cold").carry_out()

    assert (guest.gpu.host, guest.gpu.device, run.turns["gpu1"].failed_moves) == ("gpu3", SECOND, [])


def test_a_move_that_takes_another_card_of_its_pool_is_booked_on_that_card():
    tenants, calls = site("whole", cards=2), []
    guest = boot(tenants, "whole")

    drain(tenants, "cold", before=calls.append).carry_out()

    assert (guest.gpu.host, guest.state, guest.booked) == ("gpu2", "running", None)
    assert calls.index("rebook") < calls.index("end_resize")


def test_a_move_that_takes_a_fenced_card_is_reverted():
    tenants = site("whole", cards=2)
    guest, gpu2 = boot(tenants, "whole"), tenants.world.gpu2
    gpu2.providers[f"gpu2_{FIRST}"] = replace(gpu2.providers[f"gpu2_{FIRST}"], fenced=True)

    drain(tenants, "cold").carry_out()

    assert (guest.gpu.host, guest.state) == ("gpu1", "running")


@pytest.mark.parametrize("kind", ["whole", "mdev"])
@pytest.mark.parametrize("purpose", ["resume", "drain"])
def test_a_later_run_does_not_count_the_moves_of_a_finished_drain(kind, purpose):
    tenants = site(kind)
    guest = boot(tenants, kind)
    drain(tenants, "live cold").carry_out()

    run = Run(tenants, purpose, hosts=["gpu1"]).carry_out()

    assert guest.gpu.host == "gpu2"
    assert run.summary.lines()[0] == "Guests: 0 moved live, 0 moved cold, 0 stopped and 0 started."


@pytest.mark.parametrize("kind", ["whole", "mdev"])
def test_resume_ends_whatever_a_killed_drain_has_begun(kind):
    for calls in range(100):
        tenants = site(kind, cards=2)
        guest = boot(tenants, kind)
        try:
            drain(tenants, "live cold", calls=calls, troubles=Troubles(live_migrations_fail=True)).carry_out()
            break
        except Killed:
            run = Run(tenants, "resume", hosts=["gpu1"]).carry_out()
        assert (guest.state, guest.booked, run.summary.failures) == ("running", None, {})
        assert tenants.world.gpu1.disabled_reason is None
    assert 8 < calls < 99
