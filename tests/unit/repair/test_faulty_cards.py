"""Quarantine on signals of health, through the real planner, within a share of each pool."""

import random
from dataclasses import replace

import pytest
from unit.audit.builders import V100_CLASS, A, B, passthrough
from unit.audit.cases import with_cards
from unit.audit.health_cases import reading, xids
from unit.plan.cards import Gpu
from unit.plan.world import Host, World

from ansible_collections.gpufleet.compute.plugins.module_utils._model.errors import GpuError
from ansible_collections.gpufleet.compute.plugins.module_utils._model.health import Health, Memory
from ansible_collections.gpufleet.compute.plugins.module_utils._model.layout import CardLayout, Layout, Use
from ansible_collections.gpufleet.compute.plugins.module_utils._model.quarantine import FormerOffer, Quarantined
from ansible_collections.gpufleet.compute.plugins.plugin_utils._audit.engine import judge
from ansible_collections.gpufleet.compute.plugins.plugin_utils._fleet.fleet import Fleet
from ansible_collections.gpufleet.compute.plugins.plugin_utils._repair.allowance import Allowance
from ansible_collections.gpufleet.compute.plugins.plugin_utils._repair.plan import (
    QUARANTINING,
    parse_selection,
    plan_repairs,
)
from ansible_collections.gpufleet.compute.plugins.plugin_utils._variables.fleet_variables import DEFAULTS

CARDS = [f"0000:{0x41 + number:02x}:00.0" for number in range(4)]


def host(name, faulty=(), pools=("p",) * 4):
    """Four whole cards. Those with the numbers in `faulty` have logged a serious Xid."""
    site = with_cards(passthrough(name=name), 4)
    saved = (CardLayout(card, Use.PASSTHROUGH, "10de:1db4", (pool,)) for card, pool in zip(CARDS, pools, strict=False))
    site.facts["saved_layout"] = Layout(tuple(saved))
    site.facts["health"] = Health(tuple(reading(CARDS[number], xids=xids(79)) for number in faulty))
    return site


def quarantine(site, *addresses):
    site.facts["quarantine"] = (*site.facts.get("quarantine", ()), *(Quarantined(each, "why") for each in addresses))


def plan(*sites, share="25%", selection=("card-dead", *QUARANTINING), limit=None):
    parts = [site.snapshot() for site in sites]
    records = [replace(part.hosts[0], in_run=limit is None or part.hosts[0].name in limit) for part in parts]
    fleet = Fleet(replace(parts[0], hosts=tuple(records), cloud=None))
    return plan_repairs(fleet, judge(fleet).findings, selection, Allowance(fleet, share))


def taken(planned):
    return [(name, CARDS.index(address)) for name, cards in planned.faulty_cards.items() for address in cards]


def obstacles(planned):
    return " ".join(text for repair in planned.repairs for text in repair.obstacles)


def test_nothing_is_quarantined_on_a_signal_unasked():
    planned = plan(host("gpu1", [0]), selection=DEFAULTS["gpu_repair_findings"])

    assert (taken(planned), planned.quarantines) == ([], False)
    assert "gpu_repair_findings does not name card-xid." in obstacles(planned)


@pytest.mark.parametrize("name", ["card-link-narrow", "card-link-errors", "card-not-answering"])
def test_a_card_that_still_works_cannot_be_asked_for(name):
    with pytest.raises(GpuError, match=r"has no repair\. Use .*card-xid"):
        parse_selection([name])


def test_a_fault_on_every_card_takes_only_the_share_and_says_what_would_take_more():
    sites = host("gpu1", range(4)), host("gpu2", range(4))
    planned = plan(*sites)

    assert (taken(planned), planned.quarantines) == ([("gpu1", 0), ("gpu1", 1)], True)
    assert "3 of the 8 cards of the pool p would be out of service" in obstacles(planned)
    assert "raise it to 38%" in obstacles(planned)
    assert [len(taken(plan(*sites, share=share))) for share in ("0%", "37%", "38%", "100%")] == [0, 2, 3, 8]


def test_the_gravest_signal_goes_first_and_a_card_counts_once():
    site = host("gpu1")
    worst = reading(CARDS[3], xids=xids(64), memory=Memory(2, 8, False, True))
    site.facts["health"] = Health((reading(CARDS[0], memory=Memory(0, 1, True, False)), worst))

    assert taken(plan(site)) == [("gpu1", 3)]
    assert taken(plan(site, share="50%")) == [("gpu1", 3), ("gpu1", 0)]
    assert plan(site).faulty_cards["gpu1"][CARDS[3]].startswith("the audit found card-remap-failed: The card could")


def test_each_pool_has_a_share_of_its_own():
    assert taken(plan(host("gpu1", range(4), pools="ppqq"), share="50%")) == [("gpu1", 0), ("gpu1", 2)]


def test_cards_in_no_pool_count_by_their_class_also_once_they_are_withdrawn():
    first, second = host("gpu1", pools=()), host("gpu2", range(4), pools=())
    first.configure(device_specs=())
    first.facts["quarantine"] = (Quarantined(CARDS[0], "why", (FormerOffer(CARDS[0], V100_CLASS),)),)
    planned = plan(first, second, share="40%")

    assert taken(planned) == [("gpu2", 0)]
    assert f"3 of the 5 cards of the class {V100_CLASS}" in obstacles(planned)


def test_a_card_that_nova_does_not_offer_is_left():
    site = host("gpu1", [0], pools=())
    site.configure(device_specs=())

    assert "Nova does not offer the card" in obstacles(plan(site, share="100%"))


def test_dead_and_named_cards_go_whatever_the_share_and_use_it_up():
    site = host("gpu1", [2])
    site.cards[0] = replace(site.cards[0], dead=True)
    site.record["quarantine"] = [CARDS[1]]

    for share, expected in (("0%", []), ("74%", []), ("75%", [("gpu1", 2)])):
        planned = plan(site, share=share)
        assert (taken(planned), planned.dead_cards) == (expected, {"gpu1": CARDS[:1]})
        assert f"quarantine {CARDS[1]}" in [step for repair in planned.repairs for step in repair.steps]


def test_a_missing_card_is_out_already_and_so_needs_no_share():
    site = host("gpu1")
    del site.cards[0]
    site.facts["health"] = Health((reading(CARDS[0], missing=True),))

    assert taken(plan(site, share="0%")) == [("gpu1", 0)]


def test_a_host_that_cannot_be_read_counts_as_wholly_out():
    sites = host("gpu1", range(4)), host("gpu2"), host("gpu3")
    sites[2].record |= {"facts": None, "error": "unreachable"}

    assert taken(plan(*sites, share="42%")) == [("gpu1", 0)]
    assert "That counts 4 on gpu3, which could not be read." in obstacles(plan(*sites))


@pytest.mark.parametrize("seed", range(10))
def test_no_series_of_limited_runs_passes_the_share(seed):
    dice, names = random.Random(seed), ["gpu1", "gpu2", "gpu3"]
    sites = {name: host(name, dice.sample(range(4), 3)) for name in names}
    percent = dice.randrange(75)

    for limit in (*(dice.sample(names, dice.choice([1, 2])) for _ in range(4)), names):
        for name, cards in plan(*sites.values(), share=f"{percent}%", limit=limit).faulty_cards.items():
            assert name in limit
            quarantine(sites[name], *cards)

    assert sum(len(site.facts.get("quarantine", ())) for site in sites.values()) == 12 * percent // 100


@pytest.mark.parametrize("is_missing", [False, True])
def test_the_planner_withdraws_the_card_with_the_reason(is_missing):
    world = World(gpu1=Host([Gpu("a100", A), Gpu("a100", B)]))
    world.provision([{"name": "p", "profile": "A100-10C"}])
    del world.gpu1.gpus[:is_missing]
    world.gpu1.variables = {"quarantine_only": True, "dead_cards": (), "faulty_cards": {A: "it smokes"}}
    world.provision([])

    assert [(each.address, each.reason, each.pools) for each in world.gpu1.quarantine] == [(A, "it smokes", ("p",))]
    assert {offer.address[:7] for offer in world.gpu1.offers} == {B[:7]}


def test_the_fix_for_a_card_that_was_taken_out_frees_its_place():
    world, pool = World(gpu1=Host([Gpu("a100", A), Gpu("a100", B)])), {"name": "p", "profile": "A100-10C"}
    world.provision([pool])
    del world.gpu1.gpus[0]
    world.provision([pool | {"cards": [B]}])

    assert [card.address for card in world.gpu1.saved.cards] == [B]
