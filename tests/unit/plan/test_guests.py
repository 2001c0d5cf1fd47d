"""No plan takes a device from a guest. World also insists that nothing is taken while Nova offers it."""

from dataclasses import replace

import pytest
from unit.plan.cards import Gpu
from unit.plan.world import Host, World, uuid_of

from ansible_collections.gpufleet.compute.plugins.module_utils._model.errors import GpuError
from ansible_collections.gpufleet.compute.plugins.module_utils._model.hardware import Libvirt, LibvirtState, Process
from ansible_collections.gpufleet.compute.plugins.module_utils._model.layout import Mdev
from ansible_collections.gpufleet.compute.plugins.module_utils._model.nova import MdevSection, Settings

A, B = "0000:41:00.0", "0000:c1:00.0"
TEN = {"name": "p", "profile": "A100-10C", "cards": "A100"}
WHOLE = TEN | {"profile": "passthrough"}
CHANGES = [
    (TEN, TEN | {"profile": "A100-20C"}),
    (TEN, TEN | {"profile": "A100-2-10C"}),
    (TEN, TEN | {"name": "renamed"}),
    (TEN, TEN | {"state": "absent"}),
    (TEN, WHOLE),
    (WHOLE, TEN),
    (WHOLE, WHOLE | {"resource_class": "CUSTOM_OTHER"}),
    (WHOLE, WHOLE | {"state": "absent"}),
]


def provisioned(pool, **gpu):
    world = World(gpu1=Host([Gpu("a100", A, **gpu)]))
    world.provision([pool])
    return world, next((vgpu.device for vgpu in world.gpu1.gpus[0].vgpus), A)


def refusal(world, pools):
    """A card that is only to go waits for its guests. Any other change of it stops the run."""
    if pools[0].get("state") != "absent":
        with pytest.raises(GpuError) as caught:
            world.provision(pools)
        return str(caught.value)
    before = (world.gpu1.facts, world.gpu1.settings, world.control)
    world.provision(pools)
    assert (world.gpu1.facts, world.gpu1.settings, world.control) == before
    assert not any(provider.is_open for provider in world.gpu1.providers.values())
    return "".join(world.steps_of("gpu1", pools).held)


def kinds_offered(world):
    return [(offer.attachment, offer.resource_class, offer.mdev_type) for offer in world.gpu1.offers]


@pytest.mark.parametrize("vendor_vfio", [False, True])
@pytest.mark.parametrize(("before", "after"), CHANGES)
class TestEachChange:
    def test_goes_through_on_an_idle_card(self, before, after, vendor_vfio):
        world, _ = provisioned(before, vendor_vfio=vendor_vfio)
        fresh = World(gpu1=Host([Gpu("a100", A, vendor_vfio=vendor_vfio)]))
        world.provision([after])
        fresh.provision([after])
        assert (world.capacity(), world.control.aliases) == (fresh.capacity(), fresh.control.aliases)
        assert kinds_offered(world) == kinds_offered(fresh)
        assert world.gpu1.settings.aliases == fresh.gpu1.settings.aliases

    @pytest.mark.parametrize("state", ["running", "stopped"])
    def test_is_refused_under_a_guest(self, before, after, vendor_vfio, state):
        world, device = provisioned(before, vendor_vfio=vendor_vfio)
        world.gpu1.boot("tenant", device, running=state == "running")
        assert f"{state} guest 'tenant'" in refusal(world, [after])

    def test_is_refused_under_an_allocation_with_no_domain(self, before, after, vendor_vfio):
        world, _ = provisioned(before, vendor_vfio=vendor_vfio)
        name, provider = next(iter(world.gpu1.providers.items()))
        world.gpu1.providers[name] = replace(provider, allocations={uuid_of("building"): {"X": 1}})
        assert f"allocated it to server or migration {uuid_of('building')}" in refusal(world, [after])

    def test_is_refused_while_libvirt_does_not_answer(self, before, after, vendor_vfio):
        world, _ = provisioned(before, vendor_vfio=vendor_vfio)
        world.gpu1.changes["libvirt"] = Libvirt(LibvirtState.UNREACHABLE, "no socket")
        with pytest.raises(GpuError, match=r"libvirt cannot say .*no socket"):
            world.plan([after])

    def test_never_costs_a_stopped_guest_its_device_after_a_reboot(self, before, after, vendor_vfio):
        world, device = provisioned(before, vendor_vfio=vendor_vfio)
        world.gpu1.boot("tenant", device, running=False)
        world.gpu1.gpus[0].reboot()
        assert "stopped guest 'tenant'" in refusal(world, [after])


@pytest.mark.parametrize("vendor_vfio", [False, True])
@pytest.mark.parametrize("pool", [TEN, WHOLE, TEN | {"profile": "A100-2-10C"}])
def test_a_run_after_a_reboot_brings_back_the_same_devices(pool, vendor_vfio):
    world, device = provisioned(pool, vendor_vfio=vendor_vfio)
    world.gpu1.boot("tenant", device, running=False)
    before = (world.gpu1.facts, world.gpu1.settings, dict(world.gpu1.providers))
    world.gpu1.gpus[0].reboot()
    world.provision([pool])
    assert (world.gpu1.facts, world.gpu1.settings, world.gpu1.providers) == before


def test_a_process_that_has_the_card_open_is_named():
    world = World(gpu1=Host([Gpu("a100", A)], changes={"processes": (Process(812, "nv-hostengine", (A,)),)}))
    with pytest.raises(GpuError, match=r"process 812 \(nv-hostengine\) has it open"):
        world.plan([WHOLE])


def by_hand():
    mdev = Mdev(uuid_of("by hand"), "nvidia-471", "0000:41:02.1")
    idle = Mdev(uuid_of("idle"), "nvidia-471", "0000:41:01.0")
    gpu = Gpu("a100", A, vf_count=16, vgpus=[idle, mdev])
    world = World(gpu1=Host([gpu], Settings(mdev_types=(MdevSection("nvidia-471"),))))
    world.gpu1.boot("tenant", mdev.uuid)
    return world, mdev


def test_a_class_cannot_change_under_a_guest():
    with pytest.raises(GpuError, match="keep it with `resource_class: VGPU`"):
        by_hand()[0].plan([TEN])


@pytest.mark.parametrize("per_card", [1, 4])
def test_phantom_capacity_is_cut_around_the_guests(per_card):
    world, mdev = by_hand()
    assert world.capacity() == {"VGPU": 16}
    world.provision([TEN | {"resource_class": "VGPU", "per_card": per_card}])
    assert world.capacity() == {"VGPU": per_card}
    assert mdev in world.gpu1.gpus[0].vgpus


def test_a_guest_on_a_dead_card_holds_up_only_that_card():
    world = World(gpu1=Host([Gpu("a100", A)]))
    world.provision([TEN])
    world.gpu1.boot("tenant", world.gpu1.gpus[0].vgpus[0].uuid)
    world.gpu1.gpus[0].changes["dead"] = True
    world.gpu1.gpus.append(Gpu("a100", B))
    assert "takes no new guest, but Nova must keep it: it is used by running guest 'tenant'" in world.provision([TEN])
    assert world.capacity() == {"P": 1 + 4}


def test_nothing_is_withdrawn_without_the_cloud():
    world, _ = provisioned(TEN)
    world.has_cloud = False
    with pytest.raises(GpuError, match="Set gpu_cloud"):
        world.plan([TEN | {"per_card": 2}])


def test_a_host_that_waits_for_its_settings_is_fenced_and_its_cards_stay():
    world, _ = provisioned(TEN)
    before = list(world.gpu1.steps)
    world.provision([TEN | {"profile": "A100-20C"}], deployer="files")
    assert [provider.fenced for provider in world.gpu1.providers.values()] == [True] * 4
    assert world.gpu1.steps == before
    world.provision([TEN])
    assert [provider.fenced for provider in world.gpu1.providers.values()] == [False] * 4
