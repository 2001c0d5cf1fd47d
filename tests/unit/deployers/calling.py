"""A world under Kolla whose runs call the deployer, in the parts that the playbook's tasks take."""

from collections import defaultdict
from dataclasses import replace

from unit.deployers.test_kolla import Kolla
from unit.plan.target import WorldTarget

from ansible_collections.gpufleet.compute.plugins.module_utils._model.errors import GpuError
from ansible_collections.gpufleet.compute.plugins.module_utils._model.nova import Service
from ansible_collections.gpufleet.compute.plugins.plugin_utils._deployers.calling import CallOptions
from ansible_collections.gpufleet.compute.plugins.plugin_utils._plan.fleet.plan import plan_fleet
from ansible_collections.gpufleet.compute.plugins.plugin_utils._plan.sequence import sequence
from ansible_collections.gpufleet.compute.plugins.plugin_utils._provision.deployer_dir import rehearse
from ansible_collections.gpufleet.compute.plugins.plugin_utils._steps import calls
from ansible_collections.gpufleet.compute.plugins.plugin_utils._steps.deployer import CallDeployer
from ansible_collections.gpufleet.compute.plugins.plugin_utils._steps.runner import steps_in_order
from ansible_collections.gpufleet.compute.plugins.plugin_utils._steps.stages import Stage
from ansible_collections.gpufleet.compute.plugins.plugin_utils._steps.target import DeployerError


class KilledError(BaseException):
    """No clean-up runs after it."""


class KollaTarget(WorldTarget):
    def __init__(self, site, name):
        super().__init__(site.world, name)
        self.site = site

    def read_host(self):
        return self.host.facts

    def write_deployer_inputs(self, change):
        self.site.inputs.write(change)

    def call_deployer(self, changes, options):
        names = [change.destination.name for change in changes]
        self.site.calls.append(names)
        for name in names:
            if name not in (*self.site.failing, *self.site.ignored):
                self.site.deploy(name)
        if blamed := {name: f"It failed on {name}." for name in names if name in self.site.failing}:
            raise DeployerError("It failed.", blamed)

    def wait_for_cloud(self):
        """The API of this world is back at once."""

    def wait_for_heartbeat(self, service):
        if self.host.name in self.site.crashing:
            raise GpuError("nova-compute was not up within 120 s.")


class Killable:
    """A target whose run ends after a number of its calls."""

    def __init__(self, site, name):
        self._site, self._target, self.check_mode = site, KollaTarget(site, name), False

    def __getattr__(self, method):
        if self._site.kill_after == 0:
            raise KilledError
        self._site.kill_after -= 1
        return getattr(self._target, method)


class KollaSite:
    def __init__(self, world, folder):
        self.world, self.inputs = world, Kolla(folder, "kolla")
        self.failing, self.ignored, self.crashing = (), (), ()  # hosts, by what the deployer does to them
        self.kill_after, self.calls = -1, []

    def deploy(self, name):
        if host := self.world.hosts.get(name):
            assert host.paused or not self.world.has_cloud, "A restart would break the builds on this host."
            host.settings = self.inputs.deployed(host=name).settings
            assert host.settings.report_in_placement or not any("_0000:" in each for each in host.providers)
            host.report()
            return
        api, scheduler, placement = (
            self.inputs.deployed(service, name).settings
            for service in (Service.API, Service.SCHEDULER, Service.PLACEMENT)
        )
        self.world.control = replace(
            api, enabled_filters=scheduler.enabled_filters, placement_limits=placement.placement_limits
        )

    def request(self, pools, *, leaving=None, calling=None, **options):
        """`calling` has the hosts with gpu_nova_deployer_apply, which by default are all."""
        options |= {"deployer": "kolla", "deployer_dir": self.inputs.path}
        request = (
            self.world.request_to_leave(pools, leaving, **options) if leaving else self.world.request(pools, **options)
        )
        surveys = [
            replace(each, call_options=CallOptions()) if calling is None or each.name in calling else each
            for each in request.surveys
        ]
        return replace(request, surveys=surveys)

    def sequence(self, pools, **options):
        plan = plan_fleet(self.request(pools, **options))
        return sequence(plan, is_written=rehearse(plan).is_written)

    def run(self, pools, *, batches=None, after_inputs=lambda: None, **options):
        """Returns, by host, why the deployer has left it pending. `calls` has the hosts of each call."""
        self.calls, attempts, history, waiting = [], defaultdict(list), calls.CallHistory(), {}
        plans = [self.sequence(pools, **options)]

        def plan_again():
            if not waiting:
                plans.append(self.sequence(pools, **options))
            else:
                after_inputs()
                plans.append(
                    self._after_call(waiting, attempts, history, lambda: self.sequence(pools, **options), plans[-1])
                )
                waiting.clear()
            return plans[-1]

        for name, step in steps_in_order(plans[0], plan_again, batches or [list(self.world.hosts)]):
            if not isinstance(step, CallDeployer):
                step.run(Killable(self, name))
                continue
            stage = Stage.DEPLOYER if step.is_for_compute else Stage.CONTROLLER_DEPLOYER
            if calls.due_call(stage, plans[-1].of_host(name), attempts[name]) and not history.ended_because:
                waiting[name] = step
        reasons = {
            name: calls.why_unfinished(calls.planned_call(own), attempts[name], history)
            for name, own in plans[-1].hosts.items()
        }
        return {name: reason for name, reason in reasons.items() if reason}

    def _after_call(self, steps, attempts, history, plan, earlier):
        """A host is planned anew only if it was read again."""
        begun = {name: calls.begin(step, Killable(self, name)) for name, step in steps.items()}
        for group in calls.groups_of(begun.values()):
            calls.call(group, history, Killable(self, None))
        for name, attempt in begun.items():
            calls.end(attempt, Killable(self, name))
            attempts[name].append(attempt)
            history.note_ending(name, attempt)
        return earlier if any(attempt.nova_is_down for attempt in begun.values()) else plan()
