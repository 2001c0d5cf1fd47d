"""A quarantined card whose address changes, and other cards that take its address."""

from dataclasses import replace

import pytest
from unit.plan.cards import Gpu
from unit.plan.world import Host, World, lines

from ansible_collections.gpufleet.compute.plugins.module_utils._model.data import from_data, to_data
from ansible_collections.gpufleet.compute.plugins.module_utils._model.errors import GpuError
from ansible_collections.gpufleet.compute.plugins.module_utils._model.nova import MdevSection, Settings
from ansible_collections.gpufleet.compute.plugins.module_utils._model.quarantine import Quarantined

WHOLE = {"name": "whole", "profile": "passthrough", "cards": ["TITAN X", "V100"]}


def at(bus):
    return f"0000:{bus}:00.0"


def gpus(text):
    """Each card is its bus, with =SERIAL if it tells one, or with ! if it is of another model."""
    return [
        Gpu("v100" if "!" in word else "titan", at(word[:2]), changes={"serial": word[3:]} if "=" in word else {})
        for word in text.split()
    ]


def run(world, pools, **variables):
    world.gpu1.variables = variables
    return world.provision(pools)


def quarantined(cards, *buses):
    world = World(gpu1=Host(gpus(cards)))
    run(world, [WHOLE])
    run(world, [WHOLE], quarantine=[at(bus) for bus in buses])
    return world


def withheld_after(world, cards, pools=(WHOLE,)):
    world.gpu1.gpus = gpus(cards)
    for _ in range(2):
        run(world, list(pools))
    offered = {offer.address for offer in world.gpu1.offers}
    return " ".join(gpu.address[5:7] for gpu in world.gpu1.gpus if gpu.address not in offered)


SHIFTS = [
    ("41", "42", "42"),
    ("41 c1", "42 c1", "42"),
    ("41 c1", "42 c2", "42"),
    ("04 41 c1", "05 42 c2", "42"),
    ("41 c1", "41 c2", "41"),
    ("41 c1", "04 41 c1", "41"),
    ("41 c1", "c1", ""),
    ("41 c1", "41! 42 c1", "42"),
    # Without serial numbers, a renumbering and a move to another slot can look the same.
    ("40 41", "41 42", "41 42"),
    ("41 c1", "c1 d1", "c1 d1"),
    ("41 c1", "42 43 c1", "42 43"),
]


@pytest.mark.parametrize(
    ("before", "after", "withheld"),
    [
        *SHIFTS,
        ("40=a 41=b", "41=a 42=b", "42"),
        ("41=a c1=b", "41=b c1=a", "c1"),
        ("40=a 41", "41=a 42=b", "42"),  # a dead card tells no serial number
        ("41 42=b", "41=b", ""),
        ("41=a c1=b", "41=c c1=b", "41"),  # a replacement waits to be reinstated
        ("40=a 41=a", "41=a 42=a", "41 42"),
    ],
)
def test_the_card_stays_out_wherever_it_is_and_other_cards_do_not(before, after, withheld):
    assert withheld_after(quarantined(before, "41"), after) == withheld


@pytest.mark.parametrize(("before", "after", "withheld"), SHIFTS)
def test_a_record_without_ids_is_traced_through_the_saved_layout(before, after, withheld):
    world = quarantined(before, "41")
    (stored,) = to_data(world.gpu1.quarantine)
    first_format = {key: stored[key] for key in ("address", "reason", "offers", "providers", "pools")}
    world.gpu1.quarantine = (from_data(Quarantined, first_format),)
    assert not world.steps_of("gpu1", [WHOLE]).changes_cards

    assert withheld_after(world, after) == withheld


def test_a_card_that_was_away_while_another_model_had_its_address_stays_out():
    world = quarantined("41 c1", "41")

    assert withheld_after(world, "41! c1") == ""
    assert withheld_after(world, "41! 61 c1") == "61"


def test_the_card_that_took_the_address_can_be_quarantined_too():
    world = quarantined("41 c1", "41")
    withheld_after(world, "41! c1")
    run(world, [WHOLE], quarantine=at("41"))

    assert withheld_after(world, "41! 61 c1") == "41 61"


def test_two_quarantined_cards_shift_onto_each_other():
    world = quarantined("41=a 42=b 43=c", "41", "42")

    assert withheld_after(world, "42=a 43=b 44=c") == "42 43"
    assert [record.address for record in world.gpu1.quarantine] == [at("42"), at("43")]


@pytest.mark.parametrize("seen_before", [False, True])
def test_of_two_cards_in_doubt_one_is_reinstated(seen_before):
    world = quarantined("40 41", "41")
    world.gpu1.gpus = gpus("41 42")
    if seen_before:
        assert f"{at('42')} is quarantined, because it may be the card that was at {at('41')}" in run(world, [WHOLE])

    run(world, [WHOLE], reinstate=at("41"))

    assert withheld_after(world, "41 42") == "42"


def test_the_old_address_leads_to_the_new_one():
    world = quarantined("41 c1", "41")
    withheld_after(world, "42 c1")

    assert f"is now at {at('42')}" in run(world, [WHOLE], quarantine=at("41"))
    assert f"is now at {at('42')}" in run(world, [WHOLE], reinstate=at("41"))
    with pytest.raises(GpuError, match=f"gpu_quarantine still names {at('41')}"):
        run(world, [WHOLE], quarantine=at("41"), reinstate=at("42"))
    run(world, [WHOLE], reinstate=at("42"))
    assert (withheld_after(world, "42 c1"), world.gpu1.quarantine) == ("", ())


@pytest.mark.parametrize(
    "settings",
    [
        Settings(device_specs=lines({"vendor_id": "10de", "resource_class": "GPU"}), report_in_placement=True),
        Settings(mdev_types=(MdevSection("nvidia-107", (at("3b"), at("c1"))),)),
    ],
)
def test_a_card_without_a_pool_returns_at_its_new_address(settings):
    world = World(gpu1=Host([Gpu("v100", at("3b")), Gpu("v100", at("c1"))], settings))
    run(world, [], quarantine=at("3b"), quarantine_only=True)
    world.gpu1.gpus[0] = replace(world.gpu1.gpus[0], address=at("3c"))

    run(world, [], reinstate=at("3c"))

    assert {offer.address for offer in world.gpu1.offers} == {at("3c"), at("c1")}
    assert world.gpu1.quarantine == ()
