"""What `provision --check` would foresee and print for a world of values."""

from unit.plan.world import flavor

from ansible_collections.gpufleet.compute.plugins.plugin_utils._plan.fleet.plan import plan_fleet
from ansible_collections.gpufleet.compute.plugins.plugin_utils._plan.sequence import sequence
from ansible_collections.gpufleet.compute.plugins.plugin_utils._provision import preview
from ansible_collections.gpufleet.compute.plugins.plugin_utils._provision.forecast import forecast
from ansible_collections.gpufleet.compute.plugins.plugin_utils._steps.stages import Stage

CARD = "0000:41:00.0"


def pool(profile, name="pool", **more):
    return {"name": name, "profile": profile, "cards": [CARD], "flavors": [flavor(name)], **more}


def foresee(world, pools, **options):
    request = world.request(pools, **options)
    plan = plan_fleet(request)
    return forecast(request, plan, sequence(plan), "")


def printed(world, pools, **options):
    foreseen = foresee(world, pools, **options)
    return preview.plan_lines(foreseen, preview.shown_steps(foreseen, list(Stage), is_idle=lambda step: False))
