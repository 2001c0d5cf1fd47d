"""A plan is judged by the audit's rules on the fleet that it would leave."""

from dataclasses import replace
from datetime import date

import pytest
from unit.plan.cards import Gpu
from unit.plan.world import Host, World, flavor
from unit.provision.forecasts import CARD, foresee, pool

from ansible_collections.gpufleet.compute.plugins.plugin_utils._audit.findings import ERROR
from ansible_collections.gpufleet.compute.plugins.plugin_utils._audit.outcome import AuditPolicy
from ansible_collections.gpufleet.compute.plugins.plugin_utils._audit.policy import parse_acceptances
from ansible_collections.gpufleet.compute.plugins.plugin_utils._provision.judgement import judge_forecast

POLICY = AuditPolicy(fail_on=(ERROR,), acceptances=(), today=date(2026, 1, 1))
UNMET_TRAIT = [pool("V100-8Q", flavors=[flavor("big", extra_specs={"trait:CUSTOM_NOWHERE": "required"})])]


@pytest.fixture
def world():
    return World(gpu1=Host([Gpu("v100", CARD)]))


def judged(world, pools, policy=POLICY):
    return judge_forecast(world.snapshot(pools), foresee(world, pools), policy)


@pytest.mark.parametrize("profile", ["passthrough", "V100-8Q"])
def test_a_sound_plan_adds_no_error(world, profile):
    judgement = judged(world, [pool(profile)])

    assert (judgement.refusal, judgement.others) == (None, [])


def test_a_plan_that_adds_an_error_is_refused_with_the_finding(world):
    refusal = judged(world, UNMET_TRAIT).refusal

    assert "flavor-unschedulable (big)" in refusal
    assert "CUSTOM_NOWHERE" in refusal


def test_an_error_from_before_refuses_nothing(world):
    world.provision(UNMET_TRAIT)
    [present] = UNMET_TRAIT
    one_more = [present | {"flavors": [*present["flavors"], flavor("small")]}]

    assert foresee(world, one_more).steps[None]
    assert judged(world, one_more).refusal is None


def test_an_accepted_finding_refuses_nothing(world):
    entry = {"id": "flavor-unschedulable", "subject": "big", "reason": "The trait comes next week."}
    accepted = replace(POLICY, acceptances=parse_acceptances([entry]))

    assert judged(world, UNMET_TRAIT, accepted).refusal is None


def test_a_guess_about_vfs_refuses_nothing():
    world = World(gpu1=Host([Gpu("a100", CARD)]))

    assert judged(world, [UNMET_TRAIT[0] | {"profile": "A100-20C"}]).refusal is None
