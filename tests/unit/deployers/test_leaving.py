"""A host that is decommissioned under Kolla, with the operator's reconfigure after each run."""

from dataclasses import replace
from functools import partial

import pytest
from unit.deployers.orders import BY_IDS, NIC, line, values
from unit.deployers.test_kolla import HOME, Kolla
from unit.maintenance.sites import FIRST, pool
from unit.plan.cards import Gpu
from unit.plan.target import WorldTarget
from unit.plan.world import Host, World, pending

from ansible_collections.gpufleet.compute.plugins.module_utils._model.nova import Service
from ansible_collections.gpufleet.compute.plugins.plugin_utils._steps.nova import WriteDeployerInputs
from ansible_collections.gpufleet.compute.plugins.plugin_utils._steps.runner import steps_in_order


def deploy(world, inputs):
    world.gpu1.settings = inputs.deployed().settings
    assert world.gpu1.settings.report_in_placement or not any("_0000:" in name for name in world.gpu1.providers)
    world.gpu1.report()
    api, scheduler = (inputs.deployed(service, "ctl1").settings for service in (Service.API, Service.SCHEDULER))
    world.control = replace(
        api,
        enabled_filters=scheduler.enabled_filters,
        placement_limits=inputs.deployed(Service.PLACEMENT, "ctl1").settings.placement_limits,
    )


def run_until_nothing_is_pending(world, inputs, plan):
    for _ in range(5):
        for name, step in steps_in_order(plan(), plan, [["gpu1"]]):
            if isinstance(step, WriteDeployerInputs):
                inputs.write(step.change)
            else:
                step.run(WorldTarget(world, name))
        if not any(steps.pending for steps in plan().hosts.values()):
            return
        deploy(world, inputs)
    pytest.fail("\n".join(map(pending, plan().hosts.values())))


def provision_and_leave(folder, kind, shared):
    world, inputs = World(gpu1=Host([Gpu("v100", FIRST)])), Kolla(folder, "kolla")
    options = {"deployer": "kolla", "deployer_dir": folder}
    inputs["nova.conf"] = shared
    deploy(world, inputs)
    run_until_nothing_is_pending(world, inputs, partial(world.sequence, [pool(kind)], **options))
    assert world.capacity()
    run_until_nothing_is_pending(world, inputs, partial(world.leaving, [pool(kind)], "gpu1", **options))
    deploy(world, inputs)
    assert FIRST not in [offer.address for offer in world.gpu1.offers]
    assert (world.gpu1.providers, world.gpu1.saved, world.flavors) == ({}, None, {})
    return world, inputs


@pytest.mark.parametrize("kind", ["whole", "mdev"])
def test_the_block_leaves_the_inputs(tmp_path, kind):
    world, inputs = provision_and_leave(tmp_path, kind, "[DEFAULT]\ndebug = true\n")

    assert inputs[HOME] == ""
    assert (world.gpu1.settings.aliases, world.control.aliases) == ((), ())


def test_the_block_stays_where_it_hides_a_shared_line_for_the_cards(tmp_path):
    v100s = BY_IDS | {"product_id": Gpu("v100", FIRST).card(True).product_id}

    world, inputs = provision_and_leave(tmp_path, "whole", "[pci]\n" + line("device_spec", [v100s, NIC]))

    assert "gpufleet" in inputs[HOME]
    assert values(world.gpu1.settings.device_specs) == [NIC]
