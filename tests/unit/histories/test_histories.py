"""The real planner and the real steps, through random histories of a site. HISTORIES=10000 tries more of them."""

import os
from collections import Counter

import pytest
from hypothesis import Phase, given
from unit.histories.drawing import SITES, USUAL_ACTIONS, histories, seeded
from unit.histories.history import History
from unit.histories.operations import OPERATIONS

from ansible_collections.gpufleet.compute.plugins.plugin_utils._plan.fleet import pci_in_placement as placement
from ansible_collections.gpufleet.compute.plugins.plugin_utils._plan.fleet import plan, scope
from ansible_collections.gpufleet.compute.plugins.plugin_utils._plan.host import assigned_host, pool_classes

HISTORIES = int(os.environ.get("HISTORIES", "100"))
SEED = int(os.environ.get("HISTORY_SEED", "0"))


def explore(count, server_actions=USUAL_ACTIONS, operations=(), harm="", **options):
    """With `harm`, only a failure that has those words counts."""
    seen = Counter()

    @seeded(SEED, count, **options)
    @given(SITES, histories(server_actions, operations))
    def live(site, events):
        history = History(**site | {"hosts": site["hosts"] + bool(operations)})
        try:
            history.live(events)
        except AssertionError as error:
            if harm in str(error):
                raise
        seen.update(history.seen)
        seen["histories"] += 1

    live()
    return seen


def test_no_history_costs_a_server_its_gpu_or_its_moves():
    seen = explore(HISTORIES)
    print(seen)

    states, outcomes = {"running", "stopped", "undefined", "unconfirmed", "offloaded"}, {"done", "held", "refused"}
    assert states | outcomes | {"killed"} <= seen.keys()


def test_no_drain_roll_or_decommissioning_does_either():
    seen = explore(HISTORIES // 2, server_actions=("stop", "start", "start", "shelve", "move"), operations=OPERATIONS)
    print(seen)

    assert {"live move", "cold move", "drained", "rebooted", "skipped", "decommissioned", "killed"} <= seen.keys()


def test_a_host_whose_only_pci_card_is_held_reports_it_before_the_scheduler_asks_placement():
    history = History(model="v100", hosts=1, cards=2, start="off", profile=0)
    history.boot(0, 0)
    [held] = history.pools
    history.pools = [held | {"state": "absent"}, held | {"name": "vgpus", "profile": "V100-8Q", "flavors": []}]
    history.pci_in_placement = True

    assert history.provision()

    assert history.world.control.pci_in_placement
    assert history.able_to_move() == {"server0"}


def test_a_dead_card_with_a_guest_is_fenced_by_the_run_after_the_one_that_turns_pci_in_placement_on():
    history = History(model="v100", hosts=2, cards=1, start="off", profile=0)

    history.live([("boot", 0, 0), ("boot", 0, 0), ("die", 0, 0), ("kill", 7, 8)])

    assert (history.seen["killed"], history.seen["needed a second run"]) == (1, 1)
    assert [each.name for each in history.world.cloud.providers if each.fenced] == ["gpu1_0000:41:00.0"]


def forget_servers_without_a_domain(monkeypatch):
    monkeypatch.setattr(assigned_host, "with_servers", lambda now, node: now.facts)


def forget_the_aliases_of_servers(monkeypatch):
    monkeypatch.setattr(scope.PlanScope, "aliases_of_servers", set())


def forget_the_classes_of_servers(monkeypatch):
    monkeypatch.setattr(pool_classes, "kept_classes", lambda assigned: {})
    monkeypatch.setattr(placement, "strandings", lambda *arguments, **keywords: [])
    monkeypatch.setattr(plan, "refuse_stranding", lambda *arguments: None)


@pytest.mark.parametrize(
    ("take_out", "harm"),
    [
        (forget_servers_without_a_domain, "has lost its GPU"),
        (forget_the_aliases_of_servers, "can no longer move"),
        (forget_the_classes_of_servers, "can no longer move"),
    ],
)
def test_the_histories_notice_when_a_guard_is_taken_out(take_out, harm, monkeypatch):
    take_out(monkeypatch)
    monkeypatch.setattr(History, "judge", lambda history, foreseen: [])

    with pytest.raises(AssertionError, match=harm):
        explore(2000, server_actions=("fail", "shelve"), harm=harm, phases=[Phase.generate], report_multiple_bugs=False)
