"""Runs with gpu_nova_deployer_apply, in a world of values whose inputs Kolla's own parser merges."""

import contextlib
import copy
import re
import shutil
from dataclasses import replace
from itertools import count

import pytest
from unit.deployers.calling import KilledError, KollaSite
from unit.deployers.test_kolla import HOME
from unit.maintenance.sites import FIRST, pool
from unit.plan.cards import Gpu
from unit.plan.world import Host, World, left_to_do, lines, pending

from ansible_collections.gpufleet.compute.plugins.module_utils._model.nova import (
    NovaChange,
    NovaHost,
    Service,
    ServiceConfig,
    Settings,
)
from ansible_collections.gpufleet.compute.plugins.plugin_utils._deployers.calling import CallOptions, commands_for
from ansible_collections.gpufleet.compute.plugins.plugin_utils._deployers.edits import DEPLOYERS
from ansible_collections.gpufleet.compute.plugins.plugin_utils._plan.fleet.deployer_changes import DeployerChanges
from ansible_collections.gpufleet.compute.plugins.plugin_utils._plan.fleet.plan import plan_fleet
from ansible_collections.gpufleet.compute.plugins.plugin_utils._plan.sequence import sequence
from ansible_collections.gpufleet.compute.plugins.plugin_utils._provision import preview
from ansible_collections.gpufleet.compute.plugins.plugin_utils._provision.forecast import forecast
from ansible_collections.gpufleet.compute.plugins.plugin_utils._provision.unapplied_inputs import (
    call_in_turn,
    inputs_withdraw_devices,
)
from ansible_collections.gpufleet.compute.plugins.plugin_utils._steps import calls
from ansible_collections.gpufleet.compute.plugins.plugin_utils._steps.stages import HostSteps, Stage

WHOLE, MDEV = [pool("whole")], [pool("mdev")]
CHANGED = [{**pool("whole"), "state": "absent"}, *MDEV]
BOTH, CONTROL = ["gpu1", "gpu2"], ["ctl1"]


def site_of(folder, hosts=2):
    return KollaSite(World(**{f"gpu{number + 1}": Host([Gpu("v100", FIRST)]) for number in range(hosts)}), folder)


@pytest.fixture
def site(tmp_path):
    return site_of(tmp_path)


def assert_finished(site, pools, **options):
    steps = site.sequence(pools, **options)
    assert not left_to_do(steps)
    assert not any(own.pending for own in steps.hosts.values())
    assert not any(host.paused for host in site.world.hosts.values())
    assert not any(provider.fenced for provider in site.world.cloud.providers)


def test_one_run_has_the_computes_report_then_sets_up_the_controllers_and_makes_the_flavors(site):
    assert site.run(WHOLE) == {}

    assert site.calls == [BOTH, CONTROL]
    assert (site.world.capacity(), list(site.world.flavors)) == ({"WHOLE": 2}, ["whole"])
    assert site.world.control.pci_in_placement
    assert_finished(site, WHOLE)
    assert (site.run(WHOLE), site.calls) == ({}, [])


def test_a_change_of_profile_withdraws_and_offers_in_each_batch_before_the_next(site):
    site.run(WHOLE)

    assert site.run(CHANGED, batches=[["gpu1"], ["gpu2"]]) == {}

    assert site.calls == [["gpu1"], ["gpu1"], ["gpu2"], ["gpu2"], CONTROL]
    assert (site.world.capacity(), list(site.world.flavors)) == ({"MDEV": 4}, ["mdev"])
    assert_finished(site, CHANGED)


def test_only_the_hosts_in_the_limit_are_called_for(site):
    site.run(MDEV, limit=["gpu2", "ctl1"])

    assert "gpu1" not in (name for names in site.calls for name in names)
    assert site.world.capacity() == {"MDEV": 2}


def test_inputs_that_an_earlier_run_has_written_are_applied(site):
    site.run(WHOLE, calling=[])
    assert (site.calls, site.world.capacity()) == ([], {})

    assert (site.run(WHOLE), site.calls) == ({}, [BOTH, CONTROL])


def test_a_host_without_the_variable_waits_for_the_operator(site):
    assert (site.run(WHOLE, calling=BOTH), site.calls) == ({}, [BOTH])

    assert "--limit ctl1" in pending(site.sequence(WHOLE, calling=BOTH).of_host("ctl1"))
    assert not site.world.flavors


def test_a_failure_on_one_host_leaves_it_pending_and_lets_the_other_finish(site):
    site.failing = ["gpu1"]

    assert site.run(MDEV) == {"gpu1": "It failed on gpu1."}

    assert [names for names in site.calls if "gpu1" in names] == [BOTH]
    assert (site.world.capacity(), list(site.world.flavors)) == ({"MDEV": 2}, ["mdev"])
    assert not site.world.gpu1.paused
    site.failing = []
    assert (site.run(MDEV), site.calls) == ({}, [["gpu1"]])


def test_a_failed_withdrawal_leaves_the_card_as_it_is_behind_its_fence(site):
    site.run(WHOLE)
    site.failing, before = ["gpu1"], list(site.world.gpu1.steps)

    assert list(site.run(CHANGED)) == ["gpu1"]

    assert site.calls == [BOTH, ["gpu2"]]
    assert site.world.gpu1.steps == before
    assert [provider.fenced for provider in site.world.gpu1.providers.values()] == [True]


def test_the_controllers_do_not_overtake_a_compute_that_does_not_report(site):
    site.failing = ["gpu2"]

    assert (list(site.run(WHOLE)), site.calls) == (["gpu2"], [BOTH])
    assert not site.world.control.pci_in_placement


@pytest.mark.parametrize(("name", "made"), [("gpu1", [BOTH]), ("ctl1", [BOTH, CONTROL])])
def test_a_deployer_that_changes_nothing_is_called_once(site, name, made):
    site.ignored = [name]

    reasons = site.run(WHOLE)

    assert (list(reasons), site.calls) == ([name], made)
    assert reasons[name].startswith("kolla-ansible ended without an error, but Nova does not run with the new settings")


def test_no_further_batch_is_called_for_once_nova_has_not_come_back(site):
    site.crashing = ["gpu1"]

    reasons = site.run(MDEV, batches=[["gpu1"], ["gpu2"]])

    assert site.calls == [["gpu1"]]
    assert "Nova did not answer after the call of kolla-ansible. nova-compute was not up" in reasons["gpu1"]
    assert reasons["gpu2"] == "kolla-ansible was not called again in this run, because Nova did not come back on gpu1."
    assert not site.world.gpu1.paused


def test_the_calls_end_after_three_failures_in_a_row(tmp_path):
    site = site_of(tmp_path, hosts=6)
    site.failing = ["gpu1", "gpu3", "gpu4", "gpu5"]

    reasons = site.run(MDEV, batches=[[name] for name in site.world.hosts])

    assert site.calls == [["gpu1"], ["gpu2"], ["gpu3"], ["gpu4"], ["gpu5"]]
    assert reasons["gpu6"].endswith("because it has failed 3 times in a row.")


def test_a_host_whose_settings_never_settle_gets_a_bounded_number_of_calls(site):
    site.run(MDEV, calling=[])
    step, attempts = calls.planned_call(site.sequence(MDEV).of_host("gpu1")), []
    for number in range(20):
        step = replace(step, change=replace(step.change, change=NovaChange(remove_aliases=(str(number),))))
        if calls.due_call(Stage.DEPLOYER, HostSteps(by_stage={Stage.DEPLOYER: (step,)}), attempts):
            attempts.append(calls.Attempt(step=step, was_called=True))

    assert calls.why_unfinished(step, attempts, calls.CallHistory()) == (
        "Nova's settings still change after 5 calls of kolla-ansible."
    )


def test_a_device_without_a_fence_stays_in_nova_and_in_the_inputs_if_a_guest_has_taken_it_since_the_plan(site):
    site.run(WHOLE, pci_in_placement=False)

    site.run(CHANGED, pci_in_placement=False, after_inputs=lambda: site.world.gpu1.boot("late", FIRST))

    assert site.calls == [["gpu2"], ["gpu2"]]
    assert site.sequence(CHANGED, pci_in_placement=False).of_host("gpu1").held
    assert site.inputs.deployed(host="gpu1").settings.device_specs == site.world.gpu1.settings.device_specs
    assert ([offer.address for offer in site.world.gpu1.offers], site.world.gpu1.paused) == ([FIRST], False)


def test_no_call_restarts_nova_into_an_error_from_before(site):
    broken = {"name": "broken", "vendor_id": "not an id", "product_id": "0001"}
    site.inputs["nova/gpu1/nova.conf"] = f"[pci]\nalias = {lines(broken)[0]}\n"
    site.world.gpu1.settings = Settings(aliases=lines(broken))

    site.run(MDEV)

    assert "gpu1" not in (name for names in site.calls for name in names)
    assert "would not start with" in pending(site.sequence(MDEV).of_host("gpu1"))


def test_no_call_is_made_where_the_operator_must_do_something_first(site, monkeypatch):
    monkeypatch.setattr(DEPLOYERS["kolla"], "first_step", lambda wanted: "Edit your file.")

    assert (site.run(MDEV), site.calls) == ({}, [])
    assert pending(site.sequence(MDEV).of_host("gpu1")).startswith("Edit your file. Only then run")


@pytest.mark.parametrize(("pools", "made"), [(WHOLE, [["gpu1"], ["gpu1"], CONTROL]), (MDEV, [["gpu1"], ["gpu1"]])])
def test_one_run_decommissions_a_host_and_applies_the_inputs_without_the_block(tmp_path, pools, made):
    site = site_of(tmp_path, hosts=1)
    site.run(pools)

    assert (site.run(pools, leaving="gpu1"), site.calls) == ({}, made)

    host = site.world.gpu1
    assert (host.providers, host.saved, site.world.flavors, site.inputs[HOME]) == ({}, None, {}, "")
    assert (host.settings, site.world.control.aliases) == (Settings(), ())
    assert (site.run(pools, leaving="gpu1"), site.calls) == ({}, [])


def test_a_failure_of_the_last_call_for_a_leaving_host_is_reported(tmp_path):
    site = site_of(tmp_path, hosts=1)
    site.run(MDEV)

    def fail_the_second_call():
        site.failing = ["gpu1"] if site.calls else []

    reasons = site.run(MDEV, leaving="gpu1", after_inputs=fail_the_second_call)

    assert reasons["gpu1"].startswith("It failed on gpu1. The host offers no card any more. Run the deployer")


@pytest.mark.parametrize(
    ("before", "pools", "options"),
    [([], WHOLE, {}), (WHOLE, CHANGED, {}), (MDEV, MDEV, {"leaving": "gpu1"})],
    ids=["first run", "change", "decommission"],
)
def test_a_run_that_is_killed_at_any_point_is_finished_by_the_next(tmp_path, before, pools, options):
    (tmp_path / "start").mkdir()
    start = site_of(tmp_path / "start", hosts=1)
    if before:
        start.run(before)
    outcomes = []
    for number in count():
        site = KollaSite(copy.deepcopy(start.world), shutil.copytree(tmp_path / "start", tmp_path / str(number)))
        site.kill_after = number
        with contextlib.suppress(KilledError):
            site.run(pools, **options)
        was_killed, site.kill_after = site.kill_after == 0, -1
        assert site.run(pools, **options) == {}
        assert not (site.world.gpu1.paused or any(each.fenced for each in site.world.cloud.providers)), number
        outcomes.append((site.world.capacity(), list(site.world.flavors), site.world.gpu1.offers, site.world.control))
        if not was_killed:
            break

    assert len(outcomes) > 10
    assert outcomes == [outcomes[-1]] * len(outcomes)


def test_the_preview_has_every_call_with_its_restarts_and_nothing_pending(site):
    site.run(MDEV)
    request = site.request([{**MDEV[0], "state": "absent"}, *WHOLE], check_mode=True)
    plan = plan_fleet(request)
    first = sequence(plan, check_mode=True)

    foreseen = forecast(request, plan, first, "")

    shown = preview.plan_lines(foreseen, preview.shown_steps(foreseen, list(Stage), is_idle=lambda step: False))
    withdrawal, offer, control = (line for line in shown if "call kolla-ansible to apply its inputs" in line)
    assert "disable nvidia-" in withdrawal
    assert withdrawal.endswith("[restarts nova-compute]")
    assert "[restarts nova-compute] [cannot be undone: once it has reported PCI devices" in offer
    assert control.endswith("[restarts nova-api, nova-scheduler, nova-conductor]")
    assert any("create the flavor whole" in line for line in shown)
    assert "fence" in shown[shown.index(withdrawal) - 2]
    assert sum("write the inputs" in line for line in shown) == 3
    assert not any(preview.pending_after_calls(foreseen, first).values())


def test_a_type_that_leaves_one_of_its_cards_is_called_a_withdrawal(tmp_path):
    site = KollaSite(World(gpu1=Host([Gpu("v100", FIRST), Gpu("v100", "0000:d8:00.0")])), tmp_path)
    site.run(MDEV)
    changed = [{**pool("whole"), "cards": FIRST}, *MDEV]

    steps = site.sequence(changed).hosts["gpu1"].by_stage

    (call,) = steps[Stage.DEPLOYER]
    assert re.search(r"its inputs: withdraw nvidia-\d+ from 1 parent$", call.describe())


def turn_call(site):
    return call_in_turn(site.request(None).surveys[0])


def test_maintain_applies_an_offer_that_the_inputs_hold_and_nothing_else(site):
    assert turn_call(site) is None
    site.run(MDEV, calling=[])

    step = turn_call(site)

    assert (step.restarts, step.change.services[0].service) == (("nova-compute",), Service.COMPUTE)
    assert "offer nvidia-" in step.describe()
    site.run(MDEV)
    assert turn_call(site) is None


@pytest.mark.parametrize(("before", "after"), [(WHOLE, CHANGED), (MDEV, [{**MDEV[0], "state": "absent"}, *WHOLE])])
def test_maintain_leaves_a_withdrawal_to_provision(site, before, after):
    site.run(before)
    site.run(after, calling=[])

    assert turn_call(site) is None
    assert inputs_withdraw_devices(site.request(None).surveys[0])
    site.run(after)
    assert not inputs_withdraw_devices(site.request(None).surveys[0])


def test_a_host_whose_nova_is_gone_loses_its_block_without_a_call(tmp_path):
    """The deployer would install nova-compute there again."""
    site = site_of(tmp_path, hosts=1)
    request = site.request(MDEV, leaving="gpu1")
    gone = [replace(each, nova=NovaHost()) if each.name == "gpu1" else each for each in request.surveys]
    plan = plan_fleet(replace(request, surveys=gone, cloud=replace(request.cloud, providers=(), hypervisors=())))

    steps = sequence(plan, is_written=lambda change: False).of_host("gpu1")

    assert steps.of(Stage.COMPUTE)[-1].change.drops_block
    assert calls.planned_call(steps, Stage.DEPLOYER) is None


@pytest.mark.parametrize(
    ("deployer", "word"),
    [("kayobe", "-kl"), ("openstack_ansible", "/opt/openstack-ansible/playbooks/os-nova-install.yml")],
)
def test_a_host_with_only_placement_does_not_make_the_command_one_of_the_newest_release(site, deployer, word):
    """An older Kayobe takes the new flags, and then deploys every service on every host."""
    request = site.request(WHOLE, pci_in_placement=False)
    *computes, controller = (replace(each, deployer=deployer) for each in request.surveys)
    old = replace(controller, nova=replace(controller.nova, version="29.2.0"))
    placement = replace(controller, name="placement1", nova=NovaHost(services=(ServiceConfig(Service.PLACEMENT),)))
    plan = plan_fleet(replace(request, surveys=[*computes, old, placement], controllers=["ctl1", "placement1"]))

    (words,) = commands_for([DeployerChanges(plan).for_controller(each) for each in (old, placement)], CallOptions())

    assert word in words


def test_a_call_that_was_never_due_in_the_hosts_batch_is_not_taken_for_settings_that_keep_changing(site):
    site.run(MDEV, calling=[])

    reason = calls.why_unfinished(calls.planned_call(site.sequence(MDEV).of_host("gpu1")), [], calls.CallHistory())

    assert reason == "The run has not called kolla-ansible for the settings that this host needs now."
