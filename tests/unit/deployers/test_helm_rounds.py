"""The planner's rounds under Helm, where every pod without an entry of its own has the API's aliases."""

from dataclasses import replace
from functools import partial

import pytest
from unit.maintenance.sites import FIRST, pool
from unit.plan.cards import Gpu
from unit.plan.target import WorldTarget
from unit.plan.world import Host, World, kinds, pending

from ansible_collections.gpufleet.compute.plugins.module_utils._model.nova import Service
from ansible_collections.gpufleet.compute.plugins.plugin_utils._fleet.survey import Survey
from ansible_collections.gpufleet.compute.plugins.plugin_utils._plan.fleet.plan import Request, plan_fleet
from ansible_collections.gpufleet.compute.plugins.plugin_utils._plan.sequence import sequence
from ansible_collections.gpufleet.compute.plugins.plugin_utils._steps.nova import WriteDeployerInputs
from ansible_collections.gpufleet.compute.plugins.plugin_utils._steps.runner import steps_in_order

from .charts import Charts


def deploy(world, charts):
    for name, host in world.hosts.items():
        host.settings = charts.pod(host=name).settings
        host.report()
    world.control = charts.pod(Service.API).settings


def run_until_nothing_is_pending(world, charts, plan):
    for _ in range(5):
        for name, step in steps_in_order(plan(), plan, [list(world.hosts)]):
            if isinstance(step, WriteDeployerInputs):
                charts.write(step.change)
            else:
                step.run(WorldTarget(world, name))
        if not any(steps.pending for steps in plan().hosts.values()):
            return
        deploy(world, charts)
    pytest.fail("\n".join(map(pending, plan().hosts.values())))


@pytest.mark.parametrize("kind", ["whole", "mdev"])
def test_a_host_leaves_for_good_while_another_keeps_its_pool(tmp_path, kind):
    world = World(gpu1=Host([Gpu("v100", FIRST)]), gpu2=Host([Gpu("v100", FIRST)]))
    charts, options = Charts(tmp_path, "openstack_helm"), {"deployer": "openstack_helm", "deployer_dir": tmp_path}
    run_until_nothing_is_pending(world, charts, partial(world.sequence, [pool(kind)], **options))
    kept = charts.pod(host="gpu2")

    leaving = partial(world.leaving, [pool(kind)], "gpu1", **options)
    for _ in range(2):
        run_until_nothing_is_pending(world, charts, leaving)
        deploy(world, charts)

    assert (list(charts.entries()), charts.pod(host="gpu2")) == (["gpu2"], kept)
    assert (world.gpu1.offers, world.gpu1.providers) == ([], {})


@pytest.mark.parametrize(("has_pod", "writes"), [(True, True), (False, False)])
def test_nothing_is_written_for_a_host_between_two_pods(tmp_path, has_pod, writes):
    world = World(gpu1=Host([Gpu("v100", FIRST)]))
    world.provision([pool("whole")])
    nova = world.gpu1.nova if has_pod else replace(world.gpu1.nova, services=())
    survey = Survey("gpu1", pools=[pool("whole")], facts=world.gpu1.facts, nova=nova, deployer="atmosphere")
    request = Request([replace(survey, deployer_dir=str(tmp_path))], ["gpu1"], [], world.cloud)
    assert ("WriteDeployerInputs" in kinds(sequence(plan_fleet(request)).of_host("gpu1"))) == writes
