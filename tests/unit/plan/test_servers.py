"""What a plan keeps for the cloud's servers, beyond the tables of test_server_states."""

from dataclasses import replace

import pytest
from unit.plan.cards import Gpu
from unit.plan.servers import add_server
from unit.plan.world import Host, World, flavor, left_to_do, lines, the

from ansible_collections.gpufleet.compute.plugins.module_utils._model.cloud import Flavor
from ansible_collections.gpufleet.compute.plugins.module_utils._model.errors import GpuError
from ansible_collections.gpufleet.compute.plugins.module_utils._model.nova import MdevSection, Settings
from ansible_collections.gpufleet.compute.plugins.plugin_utils._nova.aliases import aliases_by_name
from ansible_collections.gpufleet.compute.plugins.plugin_utils._steps.cloud import FenceProviders
from ansible_collections.gpufleet.compute.plugins.plugin_utils._steps.stages import PendingReason

A, B = "0000:41:00.0", "0000:c1:00.0"
ALIAS = "pci_passthrough:alias"
IDS = {"vendor_id": "10de", "product_id": "1db4"}
DEFAULT_CLASS = "CUSTOM_PCI_10DE_1DB4"
WHOLE = {"name": "v100", "profile": "passthrough", "cards": "10de:1db4", "flavors": [flavor("f")]}
QUARTER = {"name": "quarter", "profile": "V100-4Q", "flavors": [flavor("f")]}


def v100s(*addresses, **options):
    return Host([Gpu("v100", address) for address in addresses], **options)


def made_by_hand(*aliases, state="running", **options):
    definitions = lines(*(aliases or [{"name": "v100", **IDS}]))
    settings = Settings(device_specs=lines(IDS), aliases=definitions)
    gpus = [Gpu("v100", address, driver="vfio-pci") for address in (A, B)]
    world = World(Settings(aliases=definitions), gpu1=Host(gpus, settings), **options)
    world.flavors["f"] = Flavor("f", 2, 4096, 10, {ALIAS: "v100:1"})
    add_server(world, "f", state)
    return world


def delete_servers(world):
    world.servers.clear()
    for host in world.hosts.values():
        host.domains.clear()
        host.providers = {name: replace(each, allocations={}) for name, each in host.providers.items()}


def aliases(settings):
    return aliases_by_name(settings.aliases)


@pytest.mark.parametrize("state", ["running", "undefined", "offloaded"])
def test_a_takeover_keeps_the_class_that_servers_ask_for(state):
    world = made_by_hand(state=state)
    assert f"keeps the resource class {DEFAULT_CLASS}" in "".join(world.plan([WHOLE]).warnings)
    assert "keeps the resource class" not in world.provision([WHOLE])
    assert world.control.pci_in_placement
    assert world.capacity() == {DEFAULT_CLASS: 2}

    delete_servers(world)
    world.provision([WHOLE])
    assert world.capacity() == {DEFAULT_CLASS: 2}
    world.provision([WHOLE | {"resource_class": "CUSTOM_GPU_V100"}])
    assert world.capacity() == {"V100": 2}


def test_a_takeover_without_servers_gives_the_pools_own_class():
    world = made_by_hand()
    delete_servers(world)
    world.provision([WHOLE])
    assert world.capacity() == {"V100": 2}


def test_a_takeover_without_the_cloud_goes_by_the_domains():
    world = made_by_hand(has_cloud=False)
    assert "The servers could not be checked" in world.provision([WHOLE])
    assert aliases(world.control)["v100"][0]["resource_class"] == DEFAULT_CLASS


def test_a_takeover_of_mdevs_keeps_vgpu():
    gpus = [Gpu("v100", A)]
    world = World(gpu1=Host(gpus, Settings(mdev_types=(MdevSection("nvidia-107", (A,)),))))
    world.flavors["f"] = Flavor("f", 2, 4096, 10, {"resources:VGPU": "1"})
    add_server(world, "f", "offloaded")
    world.provision([QUARTER])
    assert world.capacity() == {"VGPU": 4}


def test_a_named_class_keeps_pci_in_placement_off_until_the_servers_have_gone():
    world, pools = made_by_hand(), [WHOLE | {"resource_class": "CUSTOM_V100"}]
    with pytest.raises(GpuError, match=f"would strand server 'web'.*`resource_class: {DEFAULT_CLASS}`"):
        world.plan(pools, pci_in_placement=True)
    for _ in range(2):
        world.provision(pools)
        assert not world.control.pci_in_placement
        assert not world.gpu1.settings.report_in_placement

    delete_servers(world)
    world.provision(pools)
    assert world.capacity() == {"CUSTOM_V100": 2}


def test_an_alias_with_several_lines_is_not_taken_from_its_servers():
    world = made_by_hand({"name": "v100", **IDS}, {"name": "v100", "vendor_id": "10de", "product_id": "1db6"})
    with pytest.raises(GpuError, match=r"would strand server 'web'.*another `alias`"):
        world.plan([WHOLE])
    world.provision([WHOLE | {"alias": "v100-16gb"}])
    assert len(aliases(world.control)["v100"]) == 2
    assert not world.control.pci_in_placement


def test_an_alias_is_not_given_to_other_cards():
    world = World(gpu1=Host([Gpu("v100", A), Gpu("titan", B)]))
    titan = {"name": "titan", "profile": "passthrough", "cards": B}
    world.provision([WHOLE, titan], pci_in_placement=False)
    add_server(world, "f", "offloaded")
    with pytest.raises(GpuError, match="The alias v100 would mean other cards"):
        world.plan([WHOLE | {"alias": "new"}, titan | {"alias": "v100"}], pci_in_placement=False)


def test_the_alias_of_a_former_pool_goes_with_its_last_server():
    world = World(gpu1=v100s(A))
    world.provision([WHOLE], pci_in_placement=False)
    add_server(world, "f")
    pools = [WHOLE | {"name": "renamed", "resource_class": "CUSTOM_RENAMED"}]
    assert "The alias v100 stays, because server 'web'" in world.provision(pools, pci_in_placement=False)
    assert set(aliases(world.control)) == set(aliases(world.gpu1.settings)) == {"v100", "renamed"}
    assert not world.plan(pools).scheduling.through_placement

    delete_servers(world)
    world.provision(pools, pci_in_placement=False)
    assert set(aliases(world.control)) == set(aliases(world.gpu1.settings)) == {"renamed"}


def test_a_new_host_gets_the_former_alias_by_which_servers_can_arrive():
    world = World(gpu1=v100s(A))
    world.provision([WHOLE], pci_in_placement=False)
    add_server(world, "f")
    world.hosts["gpu2"] = v100s(A, name="gpu2")
    world.provision([WHOLE | {"name": "renamed"}], pci_in_placement=False)
    assert set(aliases(world.gpu2.settings)) == {"v100", "renamed"}


def test_an_offloaded_server_needs_all_its_gpus_on_one_host():
    world, pool = World(gpu1=v100s(A, B), gpu2=v100s(A)), WHOLE | {"flavors": [flavor("f", 2)]}
    world.provision([pool])
    add_server(world, "f", "offloaded")
    with pytest.raises(GpuError, match="at least 2 on one host, such as gpu1"):
        world.plan([pool | {"max_cards": 1}])


@pytest.mark.parametrize("pool", [WHOLE, QUARTER])
def test_a_host_may_leave_a_pool_that_goes_on_outside_the_limit(pool):
    world = World(gpu1=v100s(A), gpu2=v100s(A))
    world.provision([pool])
    add_server(world, "f", "offloaded")
    world.provision([pool | {"state": "absent"}], limit=["gpu1", "ctl1"])
    with pytest.raises(GpuError, match=r"would strand server 'web'.*run on all hosts"):
        world.plan([pool | {"state": "absent"}], limit=["gpu2", "ctl1"])


def test_a_server_that_is_stranded_already_blocks_nothing():
    world = World(gpu1=v100s(A))
    world.provision([QUARTER])
    world.flavors["gone"] = Flavor("gone", 2, 4096, 10, {"resources:CUSTOM_GPU_GONE": "1"})
    add_server(world, "gone", "offloaded")
    world.provision([QUARTER | {"profile": "V100-8Q"}])
    assert world.capacity() == {"QUARTER": 2}


@pytest.mark.parametrize("state", ["running", "undefined", "offloaded"])
def test_live_migratable_can_be_added_but_not_taken_back(state):
    world = World(gpu1=v100s(A))
    world.provision([WHOLE])
    add_server(world, "f", state)
    world.provision([WHOLE | {"live_migratable": True}])
    for pool in (WHOLE, WHOLE | {"live_migratable": False}):
        with pytest.raises(GpuError, match=r"would strand server 'web'.*live_migratable"):
            world.plan([pool])


@pytest.mark.parametrize("state", ["running", "undefined"])
def test_a_lower_per_card_keeps_the_servers_vf_or_is_refused(state):
    pool = {"name": "p", "profile": "A100-10C", "flavors": [flavor("f")]}
    world = World(gpu1=Host([Gpu("a100", A)]))
    world.provision([pool])
    mdev = add_server(world, "f", state)
    world.provision([pool | {"per_card": 1}])
    assert [vgpu.device for vgpu in world.gpu1.gpus[0].vgpus] == [mdev]

    pool |= {"profile": "RTX6000-Ada-12Q"}
    world = World(gpu1=Host([Gpu("ada", A, vendor_vfio=True)]))
    world.provision([pool])
    add_server(world, "f", state)
    with pytest.raises(GpuError, match="'web'"):
        world.plan([pool | {"per_card": 1}])


def test_vendor_vfio_outside_placement_is_refused_and_not_held():
    world, pool = World(gpu1=Host([Gpu("ada", A, vendor_vfio=True)])), QUARTER | {"profile": "RTX6000-Ada-24Q"}
    world.provision([pool], pci_in_placement=False)
    add_server(world, "f", "undefined")
    with pytest.raises(GpuError, match="server 'web'"):
        world.plan([pool | {"state": "absent"}], pci_in_placement=False)


def test_a_card_is_not_fenced_where_the_scheduler_would_choose_it_regardless():
    world, gone = World(gpu1=v100s(A, B)), [WHOLE | {"state": "absent"}]
    world.provision([WHOLE])
    add_server(world, "f")
    fences = the(FenceProviders, world.steps_of("gpu1", gone))
    assert (fences.in_use, fences.idle) == ((f"gpu1_{A.upper()}",), (f"gpu1_{B.upper()}",))

    world.control = replace(world.control, pci_in_placement=False)
    assert the(FenceProviders, world.steps_of("gpu1", gone)) is None
    world.gpu1.providers = {name: replace(each, fenced=True) for name, each in world.gpu1.providers.items()}
    world.provision(gone)
    assert [provider.fenced for provider in world.gpu1.providers.values()] == [False]


def test_a_host_whose_cell_is_silent_waits_and_keeps_its_aliases():
    world = World(gpu1=v100s(A), gpu2=v100s(A))
    world.provision([WHOLE])
    world.silent_hosts = ("gpu2",)
    planned = world.sequence([QUARTER | {"flavors": []}, WHOLE | {"state": "absent"}])
    assert planned.of_host("gpu1").changes_cards
    assert [each.reason for each in planned.of_host("gpu2").pending] == [PendingReason.CELL_DOWN]
    assert [*planned.of_host("gpu2"), *planned.of_host("ctl1"), *planned.cloud] == []


def test_a_server_of_a_foreign_alias_does_not_change_a_working_pools_class():
    world = made_by_hand()
    delete_servers(world)
    pools = [WHOLE | {"alias": "ours", "flavors": []}]
    world.provision(pools)
    add_server(world, "f")
    assert left_to_do(world.sequence(pools)) == []


def test_one_host_after_another_cannot_leave_too_few_gpus():
    world, pool = World(gpu1=v100s(A, B), gpu2=v100s(A, B)), WHOLE | {"flavors": [flavor("f", 2)]}
    world.provision([pool])
    add_server(world, "f", "offloaded")
    world.provision([pool | {"max_cards": 1}], limit=["gpu1", "ctl1"])
    with pytest.raises(GpuError, match="at least 2 on one host"):
        world.plan([pool | {"max_cards": 1}], limit=["gpu2", "ctl1"])


def test_a_host_that_joins_a_pool_alone_cannot_bring_another_profile():
    world = World(gpu1=v100s(A))
    world.provision([QUARTER])
    add_server(world, "f")
    world.hosts["gpu2"] = v100s(A, name="gpu2")
    with pytest.raises(GpuError, match=r"another profile in that pool, so server 'web'"):
        world.plan([QUARTER | {"profile": "V100-8Q"}], limit=["gpu2"])
    assert "add a host that has the pool to --limit" in "".join(world.plan([QUARTER], limit=["gpu2"]).warnings)
    assert "cannot see" not in world.provision([QUARTER], limit=["gpu2"])


@pytest.mark.parametrize(("state", "asker"), [("offloaded", "server 'web'"), (None, "the flavor f")])
def test_a_renamed_pool_of_plain_vgpu_keeps_the_trait_that_is_asked_for(state, asker):
    world, pool = World(gpu1=v100s(A, B)), QUARTER | {"resource_class": "VGPU", "cards": A}
    world.provision([pool])
    if state:
        add_server(world, "f", state)
    with pytest.raises(GpuError, match=f"{asker}.*Add CUSTOM_GPU_QUARTER to the traits of small"):
        world.plan([pool | {"name": "small"}])
    world.provision([pool | {"name": "small", "traits": ["CUSTOM_GPU_QUARTER"], "cards": [A, B]}])
    assert ["CUSTOM_GPU_QUARTER" in each.traits for each in world.gpu1.providers.values()] == [True, True]


def test_a_kept_class_is_not_lost_to_another_pool_that_names_it():
    world = made_by_hand()
    world.provision([WHOLE])
    other = {"name": "vip", "profile": "passthrough", "cards": B, "resource_class": DEFAULT_CLASS}
    with pytest.raises(GpuError, match=f"pools v100 and vip would both have the class {DEFAULT_CLASS}"):
        world.plan([other, WHOLE])


def test_the_server_of_a_pool_that_goes_is_told_to_resize():
    world = World(gpu1=v100s(A))
    world.provision([WHOLE])
    add_server(world, "f")
    [held] = world.steps_of("gpu1", [WHOLE | {"state": "absent"}]).held
    assert "resizing it to a flavor of another pool" in held
