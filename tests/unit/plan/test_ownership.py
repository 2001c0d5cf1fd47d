"""Flavors, devices and machines that a plan must leave alone."""

import json
from dataclasses import replace

import pytest
from unit.plan.cards import Gpu
from unit.plan.world import Host, World, flavor, lines

from ansible_collections.gpufleet.compute.plugins.module_utils._model.cloud import Flavor
from ansible_collections.gpufleet.compute.plugins.module_utils._model.errors import GpuError
from ansible_collections.gpufleet.compute.plugins.module_utils._model.flavor_ids import marked_flavor_id
from ansible_collections.gpufleet.compute.plugins.module_utils._model.hardware import Function
from ansible_collections.gpufleet.compute.plugins.module_utils._model.nova import Settings

A, B = "0000:41:00.0", "0000:c1:00.0"
ALIAS = "pci_passthrough:alias"
WHOLE = {"name": "p", "profile": "passthrough", "cards": "T4", "flavors": [flavor("f")]}
QUARTER = {"name": "p", "profile": "T4-4Q", "flavors": [flavor("f")]}
DISK = Function(A, "144d", "a808", "010802")
NIC = Function(A, "15b3", "1017", "020000")


def with_flavor(specs, name="f", **more):
    aliases = lines(
        {"name": "disk", "vendor_id": "144d", "product_id": "a808"},
        {"name": "t4", "vendor_id": "10de", "product_id": "1eb8"},
    )
    world = World(Settings(aliases=aliases), gpu1=Host([Gpu("t4", B)], others=[DISK]))
    world.flavors[name] = Flavor(name, 2, 4096, 10, specs, **more)
    return world


@pytest.mark.parametrize("state", ["present", "absent"])
@pytest.mark.parametrize(
    "specs",
    [
        {},
        {"hw:cpu_policy": "dedicated"},
        {ALIAS: "disk:1"},
        {"resources:VGPU": "0"},
        {"resources:PCPU": "2"},
        {"resources:CUSTOM_BAREMETAL_GOLD": "1", "resources:VCPU": "0"},
    ],
)
def test_a_listed_flavor_that_asks_for_no_gpu_is_refused(specs, state):
    pools = [QUARTER | {"name": "q", "flavors": []}, QUARTER | {"state": state, "cards": "T4"}]
    with pytest.raises(GpuError, match="lists the flavor f, which exists and asks for no GPU"):
        with_flavor(specs).plan(pools if state == "absent" else [QUARTER])


@pytest.mark.parametrize(
    "specs", [{"resources:VGPU": "1"}, {"resources1:PGPU": "1"}, {"resources:CUSTOM_GPU_X": "1"}, {ALIAS: "t4:1"}]
)
def test_a_listed_flavor_that_asks_for_a_gpu_is_ours(specs):
    world = with_flavor(specs)
    world.provision([QUARTER])
    assert world.specs("f") == {"resources:CUSTOM_GPU_P": "1"}


def test_a_flavor_that_a_killed_run_left_without_specs_is_finished():
    world = with_flavor({}, id=marked_flavor_id())
    world.provision([QUARTER])
    assert world.specs("f") == {"resources:CUSTOM_GPU_P": "1"}


def test_a_flavor_that_differs_only_in_case_is_refused():
    with pytest.raises(GpuError, match="Nova has F, which differs only in case"):
        with_flavor({"resources:VGPU": "1"}, name="F").plan([QUARTER])


@pytest.mark.parametrize("pool", [WHOLE, QUARTER])
@pytest.mark.parametrize(
    ("device", "line"),
    [
        (DISK, {"address": A, "resource_class": "CUSTOM_NVME"}),
        (DISK, {"vendor_id": "144d", "product_id": "a808"}),
        (NIC, {"address": A, "physical_network": "provider"}),
    ],
)
def test_a_device_at_a_pulled_gpus_address_keeps_its_line(pool, device, line):
    world = World(gpu1=Host([Gpu("t4", A), Gpu("t4", B)]))
    world.provision([pool], pci_in_placement=False)
    del world.gpu1.gpus[0]
    world.gpu1.others = [device]
    world.gpu1.settings = replace(world.gpu1.settings, device_specs=(*world.gpu1.settings.device_specs, *lines(line)))

    for pools in ([pool], [pool | {"state": "absent"}]):
        world.provision(pools, pci_in_placement=False)
        assert line in map(json.loads, world.gpu1.settings.device_specs)
    assert world.gpu1.settings.device_specs == lines(line)
    assert not world.gpu1.settings.mdev_types
