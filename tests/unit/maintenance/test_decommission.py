"""What a host that leaves takes with it, and when it may not leave."""

from dataclasses import replace

import pytest
from unit.maintenance.sites import FIRST, SECOND, boot, pool, site
from unit.plan.cards import Gpu
from unit.plan.target import WorldTarget
from unit.plan.world import Host, World, kinds, lines, the

from ansible_collections.gpufleet.compute.plugins.module_utils._model.cloud import Flavor
from ansible_collections.gpufleet.compute.plugins.module_utils._model.errors import GpuError
from ansible_collections.gpufleet.compute.plugins.module_utils._model.hardware import Function
from ansible_collections.gpufleet.compute.plugins.module_utils._model.nova import Settings
from ansible_collections.gpufleet.compute.plugins.plugin_utils._steps.decommissioning import (
    DeleteClassesAndTraits,
    RemoveTraces,
)
from ansible_collections.gpufleet.compute.plugins.plugin_utils._steps.runner import steps_in_order


def leave(world, pools, **options):
    def plan():
        return world.leaving(pools, "gpu1", **options)

    taken = []
    for name, step in steps_in_order(plan(), plan, [["gpu1"]]):
        step.run(WorldTarget(world, name))
        taken.append(step)
    return taken


@pytest.mark.parametrize("kind", ["whole", "mdev", "vf"])
def test_the_last_host_of_a_pool_takes_it_along_and_an_earlier_one_does_not(kind):
    pools, world = [pool(kind)], site(kind).world
    control = world.control

    assert "DeleteClassesAndTraits" not in kinds(leave(world, pools))

    assert (world.gpu1.settings, world.gpu1.providers, world.gpu1.saved) == (Settings(), {}, None)
    assert [(gpu.driver, gpu.vf_count, gpu.vgpus) for gpu in world.gpu1.gpus] == [("nvidia", 0, [])]
    assert (world.control, list(world.flavors)) == (control, [kind])

    world = site(kind, hosts=1).world
    assert the(DeleteClassesAndTraits, leave(world, pools)).classes == (f"CUSTOM_GPU_{kind.upper()}",)
    assert (world.control.aliases, world.flavors) == ((), {})


def test_mig_goes_too():
    world, pools = World(gpu1=Host([Gpu("a100", FIRST)])), [pool("mig", profile="A100-3-20C", cards=FIRST)]
    world.provision(pools)

    leave(world, pools)

    assert [(gpu.mig, gpu.instances, gpu.vf_count) for gpu in world.gpu1.gpus] == [(False, [], 0)]


def test_the_vfs_of_a_pool_that_was_removed_earlier_go_too():
    world, pools = site("vf", hosts=1).world, [pool("vf", state="absent")]
    world.provision(pools)
    assert world.gpu1.gpus[0].vf_count

    leave(world, pools)

    assert world.gpu1.gpus[0].vf_count == 0


def test_other_devices_keep_their_lines_and_the_iommu():
    nvme, spec = Function("0000:5e:00.0", "144d", "a808", "010802", "vfio-pci", 9), {"address": "0000:5e:00.0"}
    world = World(gpu1=Host([Gpu("v100", FIRST)], Settings(device_specs=lines(spec)), others=[nvme]))
    world.provision([pool("whole")], pci_in_placement=True)

    taken = leave(world, [pool("whole")])

    assert world.gpu1.settings == Settings(device_specs=lines(spec), report_in_placement=True)
    assert the(RemoveTraces, taken).keeps_kernel_settings


def test_a_flavor_in_no_pool_keeps_its_alias_and_class():
    world = site("whole", hosts=1).world
    world.flavors["theirs"] = Flavor("theirs", 1, 512, 1, {"pci_passthrough:alias": "whole:1"})

    assert "DeleteClassesAndTraits" not in kinds(leave(world, [pool("whole")]))

    assert (len(world.control.aliases), list(world.flavors)) == (1, ["theirs"])


def test_a_controller_outside_the_run_is_left_for_a_later_one():
    world = site("whole", hosts=1).world

    leave(world, [pool("whole")], limit=["gpu1"])
    assert len(world.control.aliases) == 1
    leave(world, [pool("whole")])
    assert world.control.aliases == ()


@pytest.mark.parametrize("kind", ["whole", "mdev"])
@pytest.mark.parametrize("state", ["running", "stopped", "undefined"])
def test_it_is_refused_while_a_server_needs_a_card(kind, state):
    tenants = site(kind)
    boot(tenants, kind, state=state)

    with pytest.raises(GpuError, match=r"gpu1: server 'server0' .* needs a card here"):
        tenants.world.leaving([pool(kind)], "gpu1")


@pytest.mark.parametrize("hosts", [1, 2])
def test_a_shelved_server_needs_one_host_to_return_to(hosts):
    pools = [pool("whole", cards=FIRST), pool("other", cards=SECOND)]
    tenants = site("whole", hosts=hosts, cards=2, pools=pools)
    tenants.act("shelve", boot(tenants, "whole"), 0)
    tenants.publish()

    if hosts == 1:
        with pytest.raises(GpuError, match="Only gpu1 could take the shelved server 'server0'"):
            tenants.world.leaving(pools, "gpu1")
    else:
        leave(tenants.world, pools)
        assert tenants.candidates(tenants.guests[0])


def test_the_service_is_retired_only_without_any_server():
    tenants = site("whole")
    world = tenants.world
    boot(tenants, "whole", "gpu2")
    world.servers.append(replace(world.servers[0], id="1", flavor=Flavor("cpu", 1, 512, 1), hypervisor_hostname="gpu1"))

    assert world.leaving([pool("whole")], "gpu1").of_host("gpu1").changes_cards
    with pytest.raises(GpuError, match="is on the host, so its service cannot be retired"):
        world.leaving([pool("whole")], "gpu1", retires=True)
