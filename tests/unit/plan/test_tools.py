"""Plans for hosts under Juju, Puppet and Sunbeam, whose settings the operator enters in the tool."""

import json
from dataclasses import dataclass, replace
from functools import partial

import pytest
from unit.plan.cards import Gpu
from unit.plan.servers import add_server
from unit.plan.target import WorldTarget
from unit.plan.world import Host, World, flavor, left_to_do, lines, pending

from ansible_collections.gpufleet.compute.plugins.module_utils._model.errors import GpuError
from ansible_collections.gpufleet.compute.plugins.module_utils._model.nova import NovaHost, OptionLine, Settings
from ansible_collections.gpufleet.compute.plugins.plugin_utils._adopt.adoption import adopt
from ansible_collections.gpufleet.compute.plugins.plugin_utils._audit.engine import judge
from ansible_collections.gpufleet.compute.plugins.plugin_utils._deployers.tools import TOOLS, Setting
from ansible_collections.gpufleet.compute.plugins.plugin_utils._fleet.fleet import Fleet
from ansible_collections.gpufleet.compute.plugins.plugin_utils._plan.report import report_files
from ansible_collections.gpufleet.compute.plugins.plugin_utils._provision.forecast import forecast
from ansible_collections.gpufleet.compute.plugins.plugin_utils._steps.runner import steps_in_order

A, B = "0000:41:00.0", "0000:c1:00.0"
TEN = {"name": "ten", "profile": "A100-10C", "flavors": [flavor("ten")]}
TITAN = {"name": "titan", "profile": "passthrough", "cards": "TITAN X", "flavors": [flavor("titan")]}
PLAIN = {"resources:VGPU": "1", "trait:CUSTOM_GPU_TEN": "required"}
OWN = {"resources:CUSTOM_GPU_TEN": "1"}


@dataclass
class ToolHost(Host):
    tool: str = "packages"

    @property
    def nova(self):
        return replace(super().nova, deployer=self.tool)

    def apply(self, change):
        """The charms drop what they have no option for, and write all of device_spec on one line."""
        if self.tool == "juju":
            sections = tuple(replace(each, mdev_class=None, max_instances=None) for each in change.mdev_types)
            change = replace(change, mdev_types=sections, report_in_placement=None, pci_in_placement=None)
        self.configure(change)
        if self.tool == "juju" and len(self.settings.device_specs) > 1:
            self.settings = replace(
                self.settings, device_specs=lines(list(map(json.loads, self.settings.device_specs)))
            )


class ToolWorld(World):
    """With the tool `sunbeam`, its controller shows nothing of Nova."""

    control_tool = "packages"

    @property
    def control_nova(self):
        return (
            NovaHost() if self.control_tool == "sunbeam" else replace(super().control_nova, deployer=self.control_tool)
        )

    def settle(self, pools, **options):
        """Run, apply what the run has rendered, and run again."""
        self.provision_once(pools, **options)
        plan = self.plan(pools, **options)
        for name, change in plan.compute_changes.items():
            self.hosts[name].apply(change)
        self.provision_once(pools, **options)
        planned = self.sequence(pools, **options)
        assert (left_to_do(planned), [pending(each) for each in planned.hosts.values() if each.pending]) == ([], [])

    def provision_once(self, pools, **options):
        plan_again = partial(self.sequence, pools, **options)
        for name, step in steps_in_order(plan_again(), plan_again, [[name] for name in self.hosts]):
            step.run(WorldTarget(self, name))


def host(tool, *models):
    settings = Settings(report_in_placement=tool == "sunbeam")
    return ToolHost([Gpu(model, address) for model, address in zip(models, (A, B), strict=False)], settings, tool=tool)


def sunbeam(**hosts):
    world = ToolWorld(**hosts)
    world.control_tool = "sunbeam"
    return world


@pytest.mark.parametrize("name", TOOLS)
def test_the_table_has_one_answer_for_each_setting(name):
    tool = TOOLS[name]
    placed = {setting for places in tool.places.values() for setting in places}
    always_on = {Setting.REPORT_IN_PLACEMENT} if tool.runs_control_plane else set()
    assert sorted(each.name for each in (*placed, *tool.cannot_set, *always_on)) == sorted(Setting.__members__)


def test_pools_of_mdevs_under_juju_share_vgpu_and_differ_by_their_traits():
    world = ToolWorld(gpu1=host("juju", "a100", "a100"))
    pools = [TEN | {"cards": A}, {"name": "twenty", "profile": "A100-20C", "cards": B, "flavors": [flavor("twenty")]}]

    world.settle(pools)

    assert (world.specs("ten"), world.capacity()) == (PLAIN, {"VGPU": 6})
    assert world.specs("twenty")["trait:CUSTOM_GPU_TWENTY"] == "required"
    assert judge(Fleet(world.snapshot(pools))).findings == []


@pytest.mark.parametrize(("tools", "specs"), [(("juju", "puppet"), PLAIN), (("puppet", "sunbeam"), OWN)])
def test_a_pool_has_one_class_on_the_hosts_of_all_tools(tools, specs):
    world = ToolWorld(gpu1=host("packages", "a100"), gpu2=host(tools[0], "a100"), gpu3=host(tools[1], "a100"))
    world.settle([TEN])
    assert (world.specs("ten"), list(world.capacity().values())) == (specs, [12])


def test_the_forecast_gives_other_hosts_the_class_while_the_cards_still_hide_their_types():
    world = ToolWorld(gpu1=host("packages", "a100"), gpu2=host("juju", "a100"))
    request = world.request([TEN])

    foreseen = forecast(request, world.plan([TEN]), world.sequence([TEN]), "").plan

    assert {share.resource_class for each in foreseen.scope.hosts for share in each.shares} == {"VGPU"}


def test_the_run_says_why_a_pool_has_the_plain_class():
    plan = ToolWorld(gpu1=host("juju", "t4")).plan([{"name": "t", "profile": "T4-4Q"}])
    assert "Pool t gets the resource class VGPU, because Juju cannot set mdev_class on gpu1" in plan.warnings[0]


def test_a_host_that_joins_under_a_limit_takes_the_plain_class_of_its_pool():
    world = ToolWorld(gpu1=host("juju", "a100"), gpu2=host("packages", "a100"))
    world.settle([TEN], limit=["gpu1", "ctl1"])
    world.settle([TEN], limit=["gpu2", "ctl1"])
    assert (world.specs("ten"), world.capacity()) == (PLAIN, {"VGPU": 8})


def test_vgpus_that_are_pci_devices_keep_their_class_under_juju():
    world = ToolWorld(gpu1=ToolHost([Gpu("ada", A, vendor_vfio=True)], tool="juju"))
    world.settle([{"name": "l", "profile": "RTX6000-Ada-24Q", "flavors": [flavor("l")]}])
    assert world.specs("l") == {"pci_passthrough:alias": "l:1"}


@pytest.mark.parametrize("limit", [None, ["gpu2", "ctl1"]])
def test_a_juju_host_cannot_join_a_pool_whose_servers_need_its_class(limit):
    world = ToolWorld(gpu1=host("packages", "a100"), gpu2=host("juju", "a100"))
    world.settle([TEN], limit=["gpu1", "ctl1"])
    add_server(world, "ten")

    with pytest.raises(GpuError, match=r"gpu2: .*Juju cannot set mdev_class.* pool of their own, because .*web"):
        world.plan([TEN], limit=limit)


def test_under_a_limit_the_refusal_says_how_to_show_the_run_a_file_of_the_operators():
    world = ToolWorld(gpu1=host("packages", "a100"), gpu2=host("juju", "a100"))
    world.settle([TEN], limit=["gpu1", "ctl1"])
    world.gpu1.tool = "juju"

    with pytest.raises(GpuError, match=r"If other hosts under Juju have that setting .*add one of them to --limit"):
        world.plan([TEN], limit=["gpu2", "ctl1"])
    assert world.plan([TEN]).compute_changes["gpu2"]


def test_a_site_that_gave_juju_hosts_the_class_through_its_own_file_keeps_it():
    world = ToolWorld(gpu1=host("packages", "a100"), gpu2=host("juju", "a100"))
    world.settle([TEN], limit=["gpu1", "ctl1"])
    add_server(world, "ten", "offloaded")
    world.gpu1.tool = "juju"

    world.provision_once([TEN])

    plan = world.plan([TEN])
    assert [each.mdev_types[0].mdev_class for each in plan.compute_changes.values()] == ["CUSTOM_GPU_TEN"] * 2
    assert not world.steps_of("gpu1", [TEN]).pending
    assert "Juju cannot set mdev_class, so use a drop-in" in pending(world.steps_of("gpu2", [TEN]))


def test_whole_cards_under_juju_settle_without_placement():
    world = ToolWorld(gpu1=host("juju", "titan", "titan"))
    world.settle([TITAN])
    assert not (world.control.pci_in_placement or world.gpu1.settings.report_in_placement)
    assert judge(Fleet(world.snapshot([TITAN]))).findings == []


@pytest.mark.parametrize(
    ("pools", "options", "cause"),
    [
        ([TITAN], {"pci_in_placement": True}, "is true, but Juju cannot turn that on"),
        ([TITAN | {"machine_type": "q35"}], {}, "Juju cannot set hw_machine_type"),
        ([TITAN | {"one_time_use": True}], {}, "stays off because Juju writes the settings of ctl1"),
        ([TITAN | {"cards": A}, TITAN | {"name": "b", "cards": B, "flavors": []}], {}, "same ids, needs PCI in"),
        ([TITAN | {"quota": {"default": 1}}], {}, "Juju cannot set Nova's quota driver"),
    ],
)
def test_what_juju_cannot_do_is_refused(pools, options, cause):
    world = ToolWorld(gpu1=host("juju", "titan", "titan"))
    world.control_tool = "juju"
    with pytest.raises(GpuError, match=cause):
        world.plan(pools, **options)


def test_a_named_class_is_refused_under_juju():
    pool = {"name": "t", "profile": "T4-4Q", "resource_class": "CUSTOM_T"}
    with pytest.raises(GpuError, match=r"Juju cannot set mdev_class.*`resource_class: VGPU`"):
        ToolWorld(gpu1=host("juju", "t4")).plan([pool])


def test_whole_cards_that_a_scheduler_would_never_find_are_refused():
    world = ToolWorld(Settings(pci_in_placement=True), gpu1=host("juju", "titan"))
    with pytest.raises(GpuError, match=r"gpu1: .*Juju cannot set report_in_placement"):
        world.plan([TITAN])


@pytest.mark.parametrize(
    ("detected", "named", "mdev_class"),
    [
        ("packages", " Juju", None),
        ("juju", "files", None),
        ("juju", "packages", "CUSTOM_GPU_T"),
        ("sunbeam", "juju", "CUSTOM_GPU_T"),
    ],
)
def test_the_variable_names_a_tool_that_left_no_trace(detected, named, mdev_class):
    plan = ToolWorld(gpu1=host(detected, "t4")).plan([{"name": "t", "profile": "T4-4Q"}], deployer=named)
    assert plan.compute_changes["gpu1"].mdev_types[0].mdev_class == mdev_class
    assert plan.scope.hosts[0].survey.writes_nova == (named == "packages")


@pytest.mark.parametrize(
    ("tool", "sentences"),
    [
        ("juju", ["device_spec in pci-passthrough-whitelist of", "enabled_mdev_types in vgpu-device-mappings of"]),
        ("puppet", ["alias in nova::pci::aliases", "mdev_class in nova::compute::mdev::mdev_types"]),
        ("sunbeam", ["alias in core.config.pci.aliases", "mdev_class in a file in /var/snap/"]),
    ],
)
def test_the_note_and_the_file_name_the_tools_options(tool, sentences):
    world, pools = ToolWorld(gpu1=host(tool, "titan", "t4")), [TITAN, {"name": "t", "profile": "T4-4Q"}]
    world.provision_once(pools)

    note, file = pending(world.steps_of("gpu1", pools)), report_files(world.plan(pools))["nova/gpu1.conf"]

    comments = "".join(line for line in file.splitlines() if line.startswith("#"))
    assert [each for each in sentences if each not in note or each not in comments] == []
    assert "hw_machine_type" not in note


def test_sunbeam_schedules_through_placement_although_no_controller_shows_it():
    world = sunbeam(gpu1=host("sunbeam", "titan", "titan"), gpu2=host("sunbeam", "t4"), gpu3=host("puppet", "t4"))
    pools = [TITAN | {"max_cards": 1}, TITAN | {"name": "b", "flavors": [flavor("b")]}]
    pools.append({"name": "t", "profile": "T4-4Q"})

    world.settle(pools)

    assert (world.capacity(), world.plan(pools).warnings) == ({"TITAN": 1, "B": 1, "T": 8}, [])
    assert (world.gpu2.settings.aliases, world.gpu3.settings.aliases) == (world.gpu1.settings.aliases, ())
    fleet = Fleet(world.snapshot(pools))
    assert (judge(fleet).findings, fleet.pci_in_placement) == ([], True)
    assert not adopt(fleet.snapshot, {}).keeps_pci_out_of_placement


def test_an_alias_that_only_a_drop_in_has_is_missing_in_sunbeams_api():
    world = sunbeam(gpu1=host("sunbeam", "titan"))
    world.settle([TITAN])
    record, controller = world.snapshot([TITAN]).hosts
    (config,), (alias,) = record.nova.services, world.gpu1.settings.aliases
    config = replace(config, files=("nova.conf", "gpu.conf"), lines=(OptionLine("gpu.conf", 2, "pci", "alias", alias),))
    hosts = (replace(record, nova=replace(record.nova, services=(config,))), controller)

    (finding,) = judge(Fleet(replace(world.snapshot([TITAN]), hosts=hosts))).findings

    assert (finding.id, "alias in core.config.pci.aliases" in finding.fix) == ("alias-undefined", True)


def test_a_host_that_leaves_sunbeam_keeps_the_aliases_of_the_cloud():
    world = sunbeam(gpu1=host("sunbeam", "titan"), gpu2=host("sunbeam", "titan"))
    world.settle([TITAN])
    steps = world.leaving([TITAN], "gpu1").of_host("gpu1")
    assert "device_spec in" in pending(steps)
    assert "alias" not in pending(steps)


@pytest.mark.parametrize(
    ("pool", "options", "cause"),
    [
        (TITAN, {"isolate_hosts": True}, "Sunbeam cannot set enabled_filters"),
        (TITAN, {"pci_in_placement": False}, "have pci_in_placement on"),
        (TITAN | {"quota": {"default": 1}}, {}, "Sunbeam cannot set Nova's quota driver"),
        (TITAN | {"cards": [A, B]}, {}, "Make one pool for each model"),
    ],
)
def test_what_sunbeam_cannot_do_is_refused(pool, options, cause):
    with pytest.raises(GpuError, match=cause):
        sunbeam(gpu1=host("sunbeam", "titan", "v100")).plan([pool], **options)


def test_adopted_pools_of_a_juju_site_change_no_setting():
    world = ToolWorld(gpu1=host("juju", "titan", "a100"))
    world.settle([TITAN, TEN])

    adoption = adopt(world.snapshot(None), {})

    assert adoption.keeps_pci_out_of_placement
    assert adoption.changes == {"gpu1": ["save the cards' layout, and restore it at each boot"], "ctl1": []}


def test_a_change_under_devstack_warns_that_it_does_not_outlast_stack_sh():
    class Stacked(Host):
        @property
        def nova(self):
            return replace(super().nova, services=(replace(super().nova.services[0], unit="devstack@n-cpu"),))

    world = World(gpu1=Stacked([Gpu("titan", A)]))
    assert "DevStack runs Nova on gpu1" in str(world.plan([TITAN]).warnings)
    assert "DevStack" not in world.provision([TITAN])
