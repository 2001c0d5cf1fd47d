"""Quarantine, changes around guests, and the move from mdevs to vendor VFIO."""

from copy import deepcopy
from dataclasses import replace

import pytest
import yaml
from unit.plan.cards import Gpu
from unit.plan.world import Host, World, flavor, kinds, lines, the

from ansible_collections.gpufleet.compute.plugins.module_utils._model.cloud import Inventory
from ansible_collections.gpufleet.compute.plugins.module_utils._model.errors import GpuError
from ansible_collections.gpufleet.compute.plugins.module_utils._model.nova import (
    MdevSection,
    Service,
    ServiceConfig,
    Settings,
)
from ansible_collections.gpufleet.compute.plugins.plugin_utils._steps.host import RecordQuarantine
from ansible_collections.gpufleet.compute.plugins.plugin_utils._steps.nova import ConfigureCompute
from ansible_collections.gpufleet.compute.plugins.plugin_utils._steps.stages import Stage

A, B = "0000:41:00.0", "0000:c1:00.0"
TEN = {"name": "ten", "profile": "A100-10C", "flavors": [flavor("g1.ten")]}
TWENTY = {"name": "twenty", "profile": "A100-20C"}
WHOLE = {"name": "whole", "profile": "passthrough", "cards": "A100"}
KINDS = [(TEN, False), (TEN, True), (WHOLE, False)]


def provisioned(pool, vendor_vfio=False):
    world = World(gpu1=Host([Gpu("a100", address, vendor_vfio=vendor_vfio) for address in (A, B)]))
    world.provision([pool])
    return world


def open_cards(world):
    return {
        bus
        for bus in ("41", "c1")
        for name, each in world.gpu1.providers.items()
        if bus in name.lower() and each.is_open
    }


def occupy(world):
    device = next((vgpu.device for vgpu in world.gpu1.gpus[0].vgpus), A)
    world.gpu1.boot("tenant", device)
    return device


def run(world, pools, **variables):
    world.gpu1.variables = variables
    return world.provision(pools)


@pytest.mark.parametrize(("pool", "vendor_vfio"), KINDS)
class TestEachMechanism:
    @pytest.mark.parametrize("busy", [False, True])
    @pytest.mark.parametrize("how", ["named", "dead", "dead, found by repair"])
    def test_a_card_stays_out_until_it_is_reinstated(self, pool, vendor_vfio, how, busy):
        world = provisioned(pool, vendor_vfio)
        if busy:
            occupy(world)
        before = (world.gpu1.facts, world.capacity(), list(world.gpu1.steps))
        world.gpu1.gpus[0].changes["dead"] = how != "named"

        run(world, [pool], quarantine=["41:00.0"] * (how == "named"), quarantine_only="repair" in how)
        assert open_cards(world) == {"c1"}

        world.gpu1.gpus[0].changes.clear()
        assert f"{A} is quarantined" in run(world, [pool])
        assert open_cards(world) == {"c1"}

        run(world, [pool], reinstate=A)
        assert open_cards(world) == {"41", "c1"}
        assert (world.gpu1.facts, world.capacity(), world.gpu1.steps) == before

    def test_idle_cards_change_while_a_held_one_drains(self, pool, vendor_vfio):
        world, pools = provisioned(pool, vendor_vfio), [pool | {"state": "absent"}, TWENTY | {"cards": "A100"}]
        occupy(world)
        aliases = set(world.control.aliases)

        world.provision(pools)
        assert world.gpu1.pools == {"41": pool["name"], "c1": "twenty"}
        assert open_cards(world) == {"c1"}
        assert aliases <= set(world.control.aliases)
        [held] = world.steps_of("gpu1", pools).held
        assert A in held and "running guest 'tenant'" in held

        world.gpu1.domains.clear()
        world.provision(pools)
        assert world.capacity() == {"TWENTY": 4}
        assert aliases.isdisjoint(world.control.aliases)

    def test_a_change_that_is_called_off_opens_the_card_again(self, pool, vendor_vfio):
        world = provisioned(pool, vendor_vfio)
        occupy(world)
        world.provision([pool | {"state": "absent"}])
        assert open_cards(world) == set()
        world.provision([pool])
        assert open_cards(world) == {"41", "c1"}


def test_a_pool_cannot_mean_two_profiles_meanwhile():
    world = provisioned(TEN)
    occupy(world)
    with pytest.raises(GpuError, match=r"guest 'tenant'.* give A100-20C a new pool"):
        world.plan([TEN | {"profile": "A100-20C"}])


@pytest.mark.parametrize(
    ("model", "settings"),
    [
        ("titan", Settings(device_specs=lines({"vendor_id": "10de", "product_id": "17c2"}))),
        ("titan", Settings(device_specs=lines({"vendor_id": "10de", "resource_class": "x"}), report_in_placement=True)),
        ("t4", Settings(mdev_types=(MdevSection("nvidia-232"),))),
        ("t4", Settings(mdev_types=(MdevSection("nvidia-232", (A, B), "CUSTOM_T4"),))),
    ],
)
def test_a_card_in_no_pool_returns_as_it_was_offered(model, settings):
    def offered():
        return {(each.address, each.resource_class, each.mdev_type) for each in world.gpu1.offers}

    world = World(gpu1=Host([Gpu(model, A), Gpu(model, B)], settings))
    for name, provider in world.gpu1.providers.items():
        world.gpu1.providers[name] = replace(provider, traits=provider.traits or ("CUSTOM_MINE",))
    before = offered(), dict(world.gpu1.providers)

    run(world, [], quarantine=A, quarantine_only=True)
    assert offered() == {each for each in before[0] if each[0] == B}
    assert not any("41" in name for name in world.gpu1.providers)

    run(world, [], reinstate="41:00.0")
    assert (offered(), world.gpu1.providers) == before
    assert (world.gpu1.quarantine, world.gpu1.saved, world.gpu1.steps) == ((), None, [])


def test_a_type_without_addresses_does_not_return_to_a_card_that_hid_it():
    world = World(gpu1=Host([Gpu("t4", A), Gpu("t4", B)], Settings(mdev_types=(MdevSection("nvidia-232"),))))
    world.gpu1.gpus[0].changes.update(dead=True, vgpu_types=())
    run(world, [], quarantine_only=True)

    world.gpu1.gpus[0].changes.clear()
    assert [offer.address for offer in world.gpu1.offers] == [B]


@pytest.mark.parametrize(("addresses", "caps"), [((A,), [[], [4]]), ((A, B), [[4], [8]])])
def test_a_cap_that_was_set_by_hand_follows_the_card_out_and_back(addresses, caps):
    gpus = [Gpu("a100", address, vf_count=16) for address in addresses]
    section = MdevSection("nvidia-471", tuple(vf for gpu in gpus for vf in gpu.vfs), max_instances=4 * len(gpus))
    world, seen = World(gpu1=Host(gpus, Settings(mdev_types=(section,)))), []
    for variables in ({"quarantine": A, "quarantine_only": True}, {"reinstate": A}):
        run(world, [], **variables)
        seen.append([each.max_instances for each in world.gpu1.settings.mdev_types])
    assert seen == caps


def test_a_pools_card_returns_only_as_its_pool_is_by_then():
    world = provisioned(WHOLE)
    run(world, [WHOLE], quarantine=A)
    with pytest.raises(GpuError, match="returns to the pool whole"):
        run(world, [], reinstate=A)

    run(world, [WHOLE | {"state": "absent"}, TEN | {"cards": B}])
    run(world, [TEN | {"cards": B}], reinstate=A)
    assert world.capacity() == {"TEN": 4}


def test_traits_that_were_set_by_hand_return_with_a_pools_card():
    world = provisioned(TEN)
    world.gpu1.providers = {name: replace(each, traits=("CUSTOM_MINE",)) for name, each in world.gpu1.providers.items()}
    run(world, [TEN], quarantine=A)
    run(world, [TEN], reinstate=A)
    assert [each.traits for each in world.gpu1.providers.values()] == [("CUSTOM_MINE",)] * 8


def test_only_the_chosen_dead_cards_go_and_one_bad_host_holds_up_no_other():
    def host(*specs):
        gpus = [Gpu("titan", address, changes={"dead": True}) for address in (A, B)]
        settings = Settings(device_specs=(*lines({"vendor_id": "10de"}), *specs))
        return Host(gpus, settings, variables={"quarantine_only": True, "dead_cards": [B]})

    gpu1, gpu2 = World(gpu1=host(), gpu2=host("{'vendor_id': '8086'}")).sequence([]).hosts.values()

    assert ([each.address for each in the(RecordQuarantine, gpu1).records], gpu1.refusal) == ([B], None)
    assert "gpu2: nova-compute would not restart" in gpu2.refusal


@pytest.mark.parametrize("stale", [False, True])
def test_a_process_that_may_still_offer_a_card_is_restarted_before_it_changes(monkeypatch, stale):
    world = provisioned(TEN)
    [section] = world.gpu1.settings.mdev_types
    edited = replace(section, device_addresses=section.device_addresses[:4])
    nova = replace(
        world.gpu1.nova, services=(ServiceConfig(Service.COMPUTE, (), Settings(mdev_types=(edited,)), stale=stale),)
    )
    monkeypatch.setattr(Host, "nova", nova)

    steps = world.steps_of("gpu1", [TWENTY | {"cards": B}, TEN]).of(Stage.HARDWARE)
    withdrawal = the(ConfigureCompute, steps)
    assert kinds(steps)[-1] == "LayOutCards"
    assert bool(withdrawal and withdrawal.edit.restart_stale) is stale


def test_provision_leaves_a_dead_card_alone_that_is_in_no_pool():
    settings = Settings(device_specs=lines({"address": B}))
    world = World(gpu1=Host([Gpu("a100", A), Gpu("titan", B, changes={"dead": True})], settings))
    world.provision([TEN])
    assert (world.gpu1.quarantine, world.gpu1.settings.device_specs) == ((), settings.device_specs)


def test_a_quarantined_card_takes_no_slot_from_a_healthy_one():
    world = World(gpu1=Host([Gpu("a100", A), Gpu("a100", B)]))
    run(world, [TEN | {"max_cards": 1}], quarantine=[A])
    assert world.gpu1.pools == {"c1": "ten"}


@pytest.mark.parametrize(
    ("variables", "dead", "message"),
    [
        ({"quarantine": ["0000:42:00.0"]}, False, f"names 0000:42:00.0, which is no GPU here.*{A}"),
        ({"quarantine": ["41:00.4"]}, False, f"no GPU here.*{A}"),
        ({"quarantine": [2460.0]}, False, "Quote it"),
        ({"quarantine": A, "reinstate": A}, False, "gpu_quarantine still names"),
        ({"reinstate": A}, True, "is still dead"),
    ],
)
def test_bad_requests_are_refused(variables, dead, message):
    world = provisioned(TEN)
    world.gpu1.gpus[0].changes["dead"] = dead
    with pytest.raises(GpuError, match=message):
        run(world, [TEN], **variables)


def test_cards_are_reinstated_on_one_host_at_a_time():
    world = World(**{name: Host([Gpu("a100", A)], variables={"reinstate": A}) for name in ("gpu1", "gpu2")})
    with pytest.raises(GpuError, match="--limit gpu1"):
        world.plan([TEN])


def test_a_one_time_use_card_stays_reserved_until_it_is_reinstated():
    pool = WHOLE | {"one_time_use": True}
    world = provisioned(pool)
    name = f"gpu1_{A}"
    world.gpu1.providers[name] = replace(world.gpu1.providers[name], inventories={"CUSTOM_GPU_WHOLE": Inventory(1, 1)})
    occupy(world)
    with pytest.raises(GpuError, match="cannot be clean yet"):
        run(world, [pool], reinstate=A)

    world.gpu1.domains.clear()
    run(world, [pool])
    assert open_cards(world) == {"c1"}
    with pytest.raises(GpuError, match="awaits cleaning"):
        world.plan([pool | {"state": "absent"}, TEN | {"cards": "A100"}])

    moved = deepcopy(world.gpu1)
    run(world, [pool], reinstate=A)
    assert open_cards(world) == {"41", "c1"}

    world.hosts["gpu1"] = moved
    run(world, [pool | {"state": "absent"}, TEN | {"cards": "A100"}], reinstate=A)
    assert world.capacity() == {"TEN": 8}


def upgraded():
    world = provisioned(TEN)
    occupy(world)
    world.gpu1.domains[0] = replace(world.gpu1.domains[0], running=False)
    for gpu in world.gpu1.gpus:
        gpu.vgpus, gpu.vendor_vfio = [], True
    return world


def test_an_upgrade_to_vendor_vfio_is_refused_with_pools_that_work():
    world = upgraded()
    with pytest.raises(GpuError, match="CUSTOM_GPU_TEN cannot be reused") as caught:
        world.plan([TEN])
    advice, successor, flavors, servers = str(caught.value).splitlines()
    assert flavors == "Its flavors take the place of g1.ten."
    assert "stopped guest 'tenant'" in servers

    pools = [TEN | yaml.safe_load(advice.split("`")[1]), *yaml.safe_load(successor)]
    world.provision(pools)
    assert world.gpu1.pools == {"41": "ten", "c1": "ten-vfio"}
    assert world.specs("g1.ten-vfio") == {"pci_passthrough:alias": "ten-vfio:1"}
    assert open_cards(world) == {"c1"}

    world.gpu1.domains.clear()
    world.provision(pools)
    assert world.capacity() == {"TEN_VFIO": 8}
