"""Whatever gpu_pools declares takes effect, or the operator is told that it does not."""

from dataclasses import replace

import pytest
from unit.plan.cards import Gpu
from unit.plan.world import Host, World, flavor

from ansible_collections.gpufleet.compute.plugins.module_utils._model.errors import GpuError
from ansible_collections.gpufleet.compute.plugins.module_utils._model.hardware import Function
from ansible_collections.gpufleet.compute.plugins.plugin_utils._plan.fleet.declared import (
    check_unused_entries,
    flavors_to_rehearse,
)

GPU = "0000:41:00.0"
SWITCH = Function("0000:07:00.0", "10de", "22a3", "068000")
NIC = Function("0000:5e:00.0", "15b3", "1017", "020700")
DISK = Function("0000:60:00.0", "144d", "a808", "010802")
T4 = {"name": "t4", "profile": "T4-4Q"}


def whole(cards, name="whole"):
    return {"name": name, "profile": "passthrough", "cards": cards}


def mixed():
    return World(gpu1=Host([Gpu("h100", GPU)], others=[SWITCH, NIC, DISK]))


@pytest.mark.parametrize(
    ("entry", "kind"),
    [
        ("10de:22a3", "an NVSwitch"),
        ("NVSwitch", "an NVSwitch"),
        (SWITCH.address, "an NVSwitch"),
        ("15b3:1017", "a network card"),
        ("ConnectX-5", "a network card"),
        (NIC.address, "a network card"),
        ("144d:a808", "a disk controller"),
    ],
)
@pytest.mark.parametrize("has_own_pool", [True, False])
def test_a_device_that_is_no_gpu_is_refused(entry, kind, has_own_pool):
    pools = [whole("H100"), whole(entry, "more")] if has_own_pool else [whole(["H100", entry])]

    with pytest.raises(GpuError, match=f"gpu1: pool .* names {entry}, which is no GPU here, but {kind}"):
        mixed().plan(pools)


def test_a_gpu_that_this_fleet_lacks_is_no_mistake():
    plan = mixed().plan([whole("H100"), whole(["A100", "10de:1db4"], "more")])

    assert check_unused_entries(plan.scope) == []


def test_a_name_that_no_gpu_has_is_warned_of_beside_one_that_matches():
    plan = mixed().plan([whole(["H100", "Quantum 9"])])

    assert check_unused_entries(plan.scope) == [
        "Pool whole names the card Quantum 9, and no host has a GPU of that name."
    ]


def test_the_id_of_a_vf_is_refused_with_that_of_its_card():
    card = Gpu("flex", GPU)
    vf = replace(card.functions()[0], address="0000:41:00.4", product_id="56c1", physfn=GPU)
    card.changes = {"vfs": (vf.address,)}

    with pytest.raises(GpuError, match=r'only a function of the GPU .* `cards: "8086:56c0"`'):
        World(gpu1=Host([card], others=[vf])).plan([{"name": "vfs", "profile": "sriov", "cards": "8086:56c1"}])


def test_the_flavor_of_a_card_that_hides_its_types_is_rehearsed():
    world = World(gpu1=Host([Gpu("t4", GPU, driver="vfio-pci")]))
    plan = world.plan([T4 | {"cards": "T4", "flavors": [flavor("g", projects="reserch")]}])

    assert [(each["name"], each["projects"]) for each in flavors_to_rehearse(plan)] == [("g", ["reserch"])]


def test_a_flavor_that_is_in_place_costs_no_rehearsal():
    world, pools = World(gpu1=Host([Gpu("t4", GPU)])), [T4 | {"flavors": [flavor("g")]}]
    assert flavors_to_rehearse(world.plan(pools))

    world.provision(pools)

    assert flavors_to_rehearse(world.plan(pools)) == []
