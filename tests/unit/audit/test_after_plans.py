"""What the planner keeps for servers is no fault to the audit or to verify."""

from dataclasses import replace

import pytest
from unit.audit.builders import ALIAS, BOOTED, LONG_AGO, A, B
from unit.plan.cards import Gpu
from unit.plan.servers import add_server
from unit.plan.world import Host, World, flavor, lines

from ansible_collections.gpufleet.compute.plugins.module_utils._model.boot import BootUnit
from ansible_collections.gpufleet.compute.plugins.module_utils._model.cloud import Flavor
from ansible_collections.gpufleet.compute.plugins.module_utils._model.flavor_ids import marked_flavor_id
from ansible_collections.gpufleet.compute.plugins.module_utils._model.history import Event, EventKind
from ansible_collections.gpufleet.compute.plugins.module_utils._model.nova import MdevSection, Settings
from ansible_collections.gpufleet.compute.plugins.module_utils._model.persistence import Persistence
from ansible_collections.gpufleet.compute.plugins.plugin_utils._audit.engine import judge
from ansible_collections.gpufleet.compute.plugins.plugin_utils._fleet.fleet import Fleet
from ansible_collections.gpufleet.compute.plugins.plugin_utils._fleet.snapshot import HostRecord, Snapshot
from ansible_collections.gpufleet.compute.plugins.plugin_utils._verify.servers import outcomes

IDS = {"vendor_id": "10de", "product_id": "1db4"}
WHOLE = {"name": "v100", "profile": "passthrough", "cards": "10de:1db4", "flavors": [flavor("f")]}
each_state = pytest.mark.parametrize("state", ["running", "undefined", "offloaded"])


def complaints(world, pools):
    """Every server is older than every class."""
    at_boot = {"boot_unit": BootUnit(enabled=True), "persistence": Persistence()}
    hosts = [
        HostRecord(name, True, facts=replace(host.facts, **at_boot), nova=host.nova, pools=pools)
        for name, host in world.hosts.items()
    ]
    classes = {name for provider in world.cloud.providers for name in provider.inventories}
    cloud = replace(
        world.cloud,
        servers=tuple(replace(server, created=LONG_AGO) for server in world.servers),
        history=tuple(Event(EventKind.CLASS_CREATED, name, BOOTED) for name in classes),
    )
    snapshot = Snapshot(hosts=(*hosts, HostRecord("ctl1", is_controller=True, nova=world.control_nova)), cloud=cloud)
    findings = [f"{each.id}: {each.cause}" for each in judge(Fleet(snapshot)).findings]
    return findings + [str(each) for each in outcomes(snapshot, []) if each.verdict.fails]


def made_by_hand(state, **tags):
    aliases = lines({"name": "v100", **IDS, **tags})
    gpus = [Gpu("v100", address, driver="vfio-pci") for address in (A, B)]
    world = World(Settings(aliases=aliases), gpu1=Host(gpus, Settings(device_specs=lines(IDS | tags), aliases=aliases)))
    world.flavors["f"] = Flavor("f", 2, 4096, 10, {ALIAS: "v100:1"})
    add_server(world, "f", state)
    return world


def heal(world):
    """Once nova-compute reports PCI devices, it books those that its servers hold."""
    provider = world.gpu1.providers.get(f"gpu1_{A}")
    if provider and world.servers[0].hypervisor_hostname:
        ((name, inventory),) = provider.inventories.items()
        booked = {"allocations": {world.servers[0].id: {name: 1}}, "inventories": {name: replace(inventory, used=1)}}
        world.gpu1.providers[provider.name] = replace(provider, **booked)


@each_state
@pytest.mark.parametrize("in_placement", ["auto", False])
@pytest.mark.parametrize("tags", [{}, {"resource_class": "CUSTOM_MINE"}])
def test_a_takeover_that_keeps_the_class(state, in_placement, tags):
    world = made_by_hand(state, **tags)
    world.provision([WHOLE], pci_in_placement=in_placement)
    heal(world)
    assert complaints(world, [WHOLE]) == []


@each_state
def test_a_named_class_that_waits_for_the_servers_to_go(state):
    world, pools = made_by_hand(state), [WHOLE | {"resource_class": "CUSTOM_V100"}]
    world.provision(pools)
    assert complaints(world, pools) == []


@each_state
def test_a_renamed_pool_whose_alias_stays(state):
    world, pools = World(gpu1=Host([Gpu("v100", A), Gpu("v100", B)])), [WHOLE | {"name": "renamed"}]
    world.provision([WHOLE], pci_in_placement=False)
    add_server(world, "f", state)
    world.provision(pools, pci_in_placement=False)
    assert complaints(world, pools) == []


@each_state
def test_a_renamed_pool_with_a_class_of_its_own_whose_alias_stays(state):
    world = World(gpu1=Host([Gpu("v100", A), Gpu("v100", B)]))
    pools = [WHOLE | {"name": "renamed", "resource_class": "CUSTOM_RENAMED"}]
    world.provision([WHOLE], pci_in_placement=False)
    add_server(world, "f", state)
    world.provision(pools, pci_in_placement=False)
    assert complaints(world, pools) == []


def test_a_takeover_of_mdevs_that_keeps_vgpu():
    world = World(gpu1=Host([Gpu("v100", A)], Settings(mdev_types=(MdevSection("nvidia-107", (A,)),))))
    world.flavors["f"] = Flavor("f", 2, 4096, 10, {"resources:VGPU": "1"})
    add_server(world, "f", "offloaded")
    pools = [{"name": "quarter", "profile": "V100-4Q", "flavors": [flavor("f")]}]
    world.provision(pools)
    assert complaints(world, pools) == []


def test_a_card_that_a_server_without_a_domain_holds_waits_for_that_server():
    world, pools = World(gpu1=Host([Gpu("v100", A)])), [WHOLE | {"state": "absent"}]
    world.provision([WHOLE], pci_in_placement=False)
    add_server(world, "f", "undefined")
    [drift] = [text for text in complaints(world, pools) if text.startswith("layout-drift")]
    assert "cannot change to match gpu_pools yet" in drift
    assert "server 'web'" in drift


def test_a_server_that_is_shelved_from_a_held_card_is_stranded_until_its_pool_is_back():
    world = World(gpu1=Host([Gpu("v100", A), Gpu("v100", B)]))
    world.provision([WHOLE])
    add_server(world, "f")
    world.provision([WHOLE | {"state": "absent"}])
    world.servers[0] = replace(world.servers[0], status="SHELVED_OFFLOADED", hypervisor_hostname=None)
    world.gpu1.domains.clear()
    ((name, provider),) = world.gpu1.providers.items()
    free = {key: replace(each, used=0) for key, each in provider.inventories.items()}
    world.gpu1.providers[name] = replace(provider, allocations={}, inventories=free)

    [stranded] = [text for text in complaints(world, None) if text.startswith("server-stranded")]
    assert "is fenced, on gpu1" in stranded

    world.provision([WHOLE])
    assert not [text for text in complaints(world, None) if "is fenced" in text]


@pytest.mark.parametrize(
    ("flavor_id", "is_suspected"), [(marked_flavor_id(), False), ("1", True)], ids=["ours", "other"]
)
def test_a_server_of_a_flavor_that_a_run_made_is_no_older_than_its_alias(flavor_id, is_suspected):
    world = World(gpu1=Host([Gpu("v100", A)]))
    world.provision([WHOLE], pci_in_placement=False)
    world.flavors["f"] = replace(world.flavors["f"], id=flavor_id)
    add_server(world, "f", "offloaded")
    assert ("booted before a pool took over" in "".join(world.plan([WHOLE]).warnings)) == is_suspected
    world.provision([WHOLE])
    world.flavors["f"] = replace(world.flavors["f"], id=flavor_id)
    assert bool(complaints(world, [WHOLE])) == is_suspected
