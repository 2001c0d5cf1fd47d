"""The last lines of a run."""

import pytest

from ansible_collections.gpufleet.compute.plugins.plugin_utils._provision.summary import Summary
from ansible_collections.gpufleet.compute.plugins.plugin_utils._steps.cloud import SetFlavors
from ansible_collections.gpufleet.compute.plugins.plugin_utils._steps.host import Reboot
from ansible_collections.gpufleet.compute.plugins.plugin_utils._steps.journal import Journal


def test_hosts_with_the_same_changes_are_named_together():
    summary = Summary(playbook="provision", pending={"gpu3": ["It needs a reboot."], "gpu4": ["It needs a reboot."]})
    same = Journal(changed=["cards", "cards", "Nova's settings"], restarted=["nova-compute"])
    summary.add_journals({"gpu1": same, "gpu2": same, "gpu3": Journal(), None: Journal(changed=["flavors"])})

    assert summary.lines() == [
        "Changed: cards and Nova's settings on gpu1 and gpu2; flavors.",
        "Restarted: nova-compute on gpu1 and gpu2.",
        "Pending:",
        "  gpu3, gpu4: It needs a reboot.",
        "Next: do what the pending hosts need, and run provision again.",
    ]


def test_a_preview_lists_the_reboots_and_what_cannot_be_undone():
    summary = Summary(playbook="provision", is_preview=True)
    deletion = SetFlavors(entries=({"name": "old", "state": "absent"},), existing=frozenset({"old"}))
    summary.add_preview({"gpu1": [Reboot(aim="turn the IOMMU on", is_controller=False)], None: [deletion]})

    assert summary.lines()[1:] == [
        "Would restart: the whole host on gpu1.",
        "These steps cannot be undone:",
        "  the cloud: delete the flavor old",
        "Next: to carry this out, run the same command without --check.",
    ]


@pytest.mark.parametrize(
    ("state", "advice"),
    [
        ({}, "there is nothing to do"),
        ({"changed": {"gpu1": ["cards"]}}, "gpufleet.compute.verify"),
        ({"changed": {"gpu1": ["cards"]}, "has_findings": True}, "apply the fixes"),
        ({"next_role": "gpu_nova"}, "run the role gpufleet.compute.gpu_nova"),
        ({"unread": ["gpu2"], "has_findings": True}, "once those hosts can be read, run provision again"),
        ({"held": {"gpu1": ["A card."]}, "has_findings": True}, "once the guests have left"),
        ({"failed": {"gpu1": ["A failure."]}, "pending": {"gpu2": ["A reboot."]}}, "remove the cause"),
    ],
)
def test_the_most_urgent_thing_comes_next(state, advice):
    assert advice in Summary(playbook="provision", **state).lines()[-1]
