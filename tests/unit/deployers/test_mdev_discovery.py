"""The os_nova role enables every mdev type that it finds, wherever its list of types is empty.

`deploy` follows the few lines of the role that decide this. tests/deployers/checkouts runs the role itself.
"""

import json
from functools import partial

import pytest
import yaml
from unit.deployers.orders import GPU, Inputs, running
from unit.plan.cards import Gpu
from unit.plan.target import WorldTarget
from unit.plan.world import Host, World, pending

from ansible_collections.gpufleet.compute.plugins.module_utils._model.nova import MdevSection, NovaChange, Service
from ansible_collections.gpufleet.compute.plugins.plugin_utils._steps.nova import WriteDeployerInputs
from ansible_collections.gpufleet.compute.plugins.plugin_utils._steps.runner import steps_in_order

FIRST, SECOND = "0000:3b:00.0", "0000:af:00.0"
WITHOUT_SWITCH, WITH_SWITCH = "31.0.0", "33.0.0"
RELEASES = pytest.mark.parametrize("version", [WITHOUT_SWITCH, WITH_SWITCH])
SWITCH = "nova_discover_mdev_types"


def pool(profile, **more):
    return {"name": profile.lower(), "profile": profile, **more}


@pytest.fixture
def inputs(tmp_path):
    inputs = Inputs(tmp_path, "openstack_ansible")
    inputs["openstack_inventory.json"] = json.dumps({"_meta": {"hostvars": {"gpu1": {}, "ctl1": {}}}})
    inputs["host_vars/gpu1.yml"] = ""
    return inputs


def variables(inputs):
    return yaml.safe_load(inputs["host_vars/gpu1.yml"]) or {}


def listed_by_ls(host):
    """Of several folders, `ls` prints each path, and an empty line between them."""
    parents = {at: [kind.id for kind in card.vgpu_types] for card in host.facts.cards for at in card.mdev_parents}
    if len(parents) == 1:
        return next(iter(parents.values()))
    heading = "/sys/class/mdev_bus/{}/mdev_supported_types:".format
    return list(dict.fromkeys([line for at, types in parents.items() for line in ("", heading(at), *types)][1:]))


def deploy(host, inputs):
    found = variables(inputs)
    entries = found.get("nova_enabled_mdev_types", [])
    discovers = host.version == WITHOUT_SWITCH or found.get(SWITCH, True)
    names = [entry["type"] for entry in entries] or (listed_by_ls(host) if discovers else [])
    lines = ["[devices]", f"enabled_mdev_types = {','.join(names)}"]
    for entry in (entry for entry in entries if "address" in entry):
        lines += [f"[mdev_{entry['type']}]", f"device_addresses = {','.join(entry['address'])}"]
    for section, options in found.get("nova_nova_conf_overrides", {}).items():
        lines += [f"[{section}]", *(f"{name} = {value}" for name, value in options.items())]
    host.settings = running({"nova.conf": "\n".join(lines)}).settings
    host.report()


def stock_site(inputs, version, *addresses):
    world = World(gpu1=Host([Gpu("v100", address) for address in addresses], version=version))
    deploy(world.gpu1, inputs)
    return world


def converge(world, inputs, planner, *arguments):
    plan = partial(planner, *arguments, deployer="openstack_ansible", deployer_dir=inputs.path)
    for _ in range(4):
        for name, step in steps_in_order(plan(), plan, [["gpu1"]]):
            if not isinstance(step, WriteDeployerInputs):
                step.run(WorldTarget(world, name))
            elif name == "gpu1":
                inputs.write(step.change)
        deploy(world.gpu1, inputs)
        if not (plan().of_host("gpu1").pending or plan().of_host("gpu1").changes_cards):
            return
    pytest.fail(pending(plan().of_host("gpu1")))


def offered(world):
    return {(offer.address, offer.mdev_type, offer.resource_class) for offer in world.gpu1.offers}


@RELEASES
@pytest.mark.parametrize("addresses", [[FIRST], [FIRST, SECOND]])
def test_a_stock_host_gets_a_pool_changes_its_profile_and_loses_it(inputs, version, addresses):
    world = stock_site(inputs, version, *addresses)

    converge(world, inputs, world.sequence, [pool("V100-4Q")])
    assert offered(world) == {(at, "nvidia-107", "CUSTOM_GPU_V100_4Q") for at in addresses}

    converge(world, inputs, world.sequence, [pool("V100-8Q")])
    assert offered(world) == {(at, "nvidia-108", "CUSTOM_GPU_V100_8Q") for at in addresses}

    converge(world, inputs, world.sequence, [pool("V100-8Q", state="absent")])
    assert (world.gpu1.settings.mdev_types, world.gpu1.providers) == ((), {})


@RELEASES
def test_a_pool_may_take_one_of_a_stock_hosts_two_cards(inputs, version):
    world = stock_site(inputs, version, FIRST, SECOND)
    assert offered(world) == set()

    converge(world, inputs, world.sequence, [pool("V100-4Q", cards=SECOND)])

    assert offered(world) == {(SECOND, "nvidia-107", "CUSTOM_GPU_V100_4Q")}


@RELEASES
def test_a_decommissioned_host_keeps_the_block_that_holds_discovery_back(inputs, version):
    world = stock_site(inputs, version, FIRST)
    converge(world, inputs, world.sequence, [pool("V100-4Q")])

    converge(world, inputs, world.leaving, [pool("V100-4Q")], "gpu1")

    assert offered(world) == set()
    assert ["would enable every mdev type" in warning for warning in inputs.warnings] == [True]


def test_the_block_leaves_once_the_operator_has_turned_discovery_off(inputs):
    inputs["host_vars/gpu1.yml"] = own = f"{SWITCH}: false\n"
    world = stock_site(inputs, WITH_SWITCH, FIRST)
    converge(world, inputs, world.sequence, [pool("V100-4Q")])

    converge(world, inputs, world.leaving, [pool("V100-4Q")], "gpu1")

    assert (inputs["host_vars/gpu1.yml"], offered(world)) == (own, set())


def test_the_block_of_0_2_0_is_mended_where_the_switch_has_no_effect(inputs):
    inputs["host_vars/gpu1.yml"] = (
        "# BEGIN gpufleet.compute variables\n# Each run writes this block anew. Edit above it.\n"
        f"nova_enabled_mdev_types: []\n{SWITCH}: false\n"
        '# Record of compute: {"remove_mdev_types": ["nvidia-107"]}\n# END gpufleet.compute variables\n'
    )
    host = Host([Gpu("v100", FIRST)], version=WITHOUT_SWITCH)

    inputs.ask(NovaChange(), major=31)
    deploy(host, inputs)

    assert host.settings.mdev_types == ()


VENDOR_VFIO = NovaChange(device_specs=({**GPU, "managed": "no"},))


def with_types(names):
    return running({"nova.conf": f"[devices]\nenabled_mdev_types = {names}\n"})


@pytest.mark.parametrize(
    ("types", "switch"),
    [("", False), (f"/sys/class/mdev_bus/{FIRST}/mdev_supported_types:,nvidia-105,", False), ("nvidia-105", None)],
)
def test_a_host_without_mdev_pools_gets_the_switch_unless_it_offers_a_discovered_type(inputs, types, switch):
    inputs.ask(VENDOR_VFIO, with_types(types))
    assert variables(inputs).get(SWITCH) is switch

    inputs.ask(NovaChange(pci_in_placement=True), running({}, Service.API))
    assert variables(inputs).get(SWITCH) is switch


def test_discovered_types_that_nova_does_not_use_are_no_loss(inputs):
    change = NovaChange(mdev_types=(MdevSection("nvidia-107", (FIRST,)),))
    inputs.ask(change, with_types(",".join(listed_by_ls(Host([Gpu("v100", FIRST), Gpu("v100", SECOND)])))))
    assert variables(inputs)["nova_enabled_mdev_types"] == [{"type": "nvidia-107", "address": [FIRST]}]


def test_the_operators_own_choice_stays_on_a_host_without_mdev_pools(inputs):
    inputs["user_variables.yml"] = f"{SWITCH}: true\n"
    inputs.ask(VENDOR_VFIO)
    assert SWITCH not in variables(inputs)


def test_a_role_that_always_discovers_is_warned_of_until_the_remedy_is_there(inputs):
    inputs.ask(VENDOR_VFIO, major=31)
    (warning,) = inputs.warnings

    inputs["user_variables.yml"] = warning.split("`")[1]
    inputs.ask(VENDOR_VFIO, major=31)

    assert inputs.warnings == []
