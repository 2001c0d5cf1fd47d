"""What an operator had before the pools, and slips in a declaration that already works."""

from dataclasses import replace

import pytest
from unit.plan.cards import Gpu
from unit.plan.world import Host, World, flavor, lines

from ansible_collections.gpufleet.compute.plugins.module_utils._model.cloud import Flavor
from ansible_collections.gpufleet.compute.plugins.module_utils._model.errors import GpuError
from ansible_collections.gpufleet.compute.plugins.module_utils._model.hardware import Function
from ansible_collections.gpufleet.compute.plugins.module_utils._model.nova import MdevSection, Settings

A, B = "0000:41:00.0", "0000:c1:00.0"
ALIAS = "pci_passthrough:alias"
WHOLE = {"name": "p", "profile": "passthrough", "cards": "T4", "flavors": [flavor("f")]}
QUARTER = {"name": "p", "profile": "T4-4Q", "flavors": [flavor("f")]}


def t4(settings=None, aliases=(), others=(), **flavors):
    world = World(Settings(aliases=lines(*aliases)), gpu1=Host([Gpu("t4", A)], settings or Settings(), others=others))
    world.flavors = {name: Flavor(name, 2, 4096, 10, specs) for name, specs in flavors.items()}
    return world


def with_a_trait_set_by_hand(**flavors):
    world = t4(Settings(mdev_types=(MdevSection("nvidia-232", (A,)),)), **flavors)
    world.gpu1.providers = {name: replace(each, traits=("CUSTOM_4Q",)) for name, each in world.gpu1.providers.items()}
    return world


@pytest.mark.parametrize(
    ("pool", "slip", "message"),
    [
        (QUARTER, {"cards": "T40"}, f"no longer matches {A}"),
        (WHOLE, {"where": "numa_node == `7`"}, f"no longer matches {A}"),
        (WHOLE, {"profile": "pasthrough"}, "Did you mean passthrough"),
        (WHOLE, {"where": "driver == 'nvidia'"}, "which passthrough changes"),
    ],
)
def test_a_slip_does_not_tear_a_working_pool_down(pool, slip, message):
    world = t4()
    world.provision([pool])
    with pytest.raises(GpuError, match=message):
        world.plan([pool | slip], limit=["gpu1"])


def test_a_card_whose_pool_was_deleted_from_the_list_moves_with_a_warning():
    world = t4()
    world.provision([QUARTER])
    assert f"{A} goes to q: its pool p is no longer" in world.plan([QUARTER | {"name": "q"}]).warnings[0]


def test_a_profile_does_not_change_on_some_hosts_only():
    world, changed = World(gpu1=Host([Gpu("t4", A)]), gpu2=Host([Gpu("t4", A)])), [QUARTER | {"profile": "T4-8Q"}]
    world.provision([QUARTER])
    with pytest.raises(GpuError, match="on gpu1 and not at gpu2"):
        world.plan(changed, limit=["gpu1"])
    world.provision(changed)
    assert world.capacity() == {"P": 4}


def test_an_alias_that_may_be_a_gpu_is_neither_added_nor_dropped_unasked():
    world = t4(aliases=[{"name": "other", "vendor_id": "144d", "product_id": "a808"}], f={ALIAS: "p:1,other:2"})
    with pytest.raises(GpuError, match="cannot tell whether that is a GPU"):
        world.plan([WHOLE])

    world.gpu1.others = [Function("0000:5e:00.0", "144d", "a808", "010802")]
    world.provision([WHOLE])
    assert world.specs("f") == {ALIAS: "p:1,other:2"}


def test_an_alias_for_the_pools_own_cards_is_replaced():
    world = t4(aliases=[{"name": "old", "vendor_id": "10de", "product_id": "1eb8"}], f={ALIAS: "old:1"})
    world.provision([WHOLE])
    assert world.specs("f") == {ALIAS: "p:1"}


@pytest.mark.parametrize(
    "alias", [{"name": "p", "product_id": "1db4"}, {"name": "x", "resource_class": "CUSTOM_GPU_X"}]
)
@pytest.mark.parametrize("is_asked_for", [False, True])
def test_an_alias_stays_while_a_flavor_in_no_pool_asks_for_it(alias, is_asked_for):
    world = t4(aliases=[alias], theirs={ALIAS: f"{alias['name']}:1"} if is_asked_for else {})
    world.provision([QUARTER])
    assert world.control.aliases == lines(alias) * is_asked_for


def test_a_line_that_is_taken_over_keeps_its_safeguards():
    line = {"address": A, "one_time_use": "yes", "managed": "no", "resource_class": "CUSTOM_GPU_P"}
    world = t4(Settings(device_specs=lines(line), report_in_placement=True))
    with pytest.raises(GpuError, match="Set it to true or false in pool p"):
        world.plan([WHOLE])

    world.provision([WHOLE | {"one_time_use": False}])
    assert [(offer.flag("managed"), offer.flag("one_time_use")) for offer in world.gpu1.offers] == [(False, None)]


@pytest.mark.parametrize(("group", "kept"), [("", {"trait:CUSTOM_4Q": "required"}), ("1", {})])
def test_a_flavor_is_not_left_requiring_a_trait_that_goes(group, kept):
    world = with_a_trait_set_by_hand(f={f"resources{group}:VGPU": "1", f"trait{group}:CUSTOM_4Q": "required"})
    with pytest.raises(GpuError, match="Add CUSTOM_4Q to the traits of pool p"):
        world.plan([QUARTER])

    world.provision([QUARTER | {"traits": ["CUSTOM_4Q"]}])
    assert world.specs("f") == {"resources:CUSTOM_GPU_P": "1", **kept}


@pytest.mark.parametrize(("keys", "warns"), [({}, True), ({"resource_class": "VGPU"}, False)])
def test_a_flavor_in_no_pool_that_loses_its_class_is_named(keys, warns):
    warnings = with_a_trait_set_by_hand(theirs={"resources:VGPU": "1"}).plan([QUARTER | keys]).warnings
    assert any("No host will offer VGPU to theirs" in text for text in warnings) is warns


def test_only_the_flavors_that_may_differ_are_sent_to_nova():
    world, pool = t4(), QUARTER | {"flavors": [flavor("f"), flavor("g"), flavor("h", projects=["x"]), flavor("i")]}
    world.provision([pool])
    world.flavors["g"] = replace(world.flavors["g"], ram=1)
    world.specs("i").update({"resources:CUSTOM_GPU_P": "2"})
    [step] = world.sequence([pool]).cloud
    assert step.resized == ("g",)
    assert [entry["name"] for entry in step.entries] == ["g", "h", "i"]
