"""No plan stops a service of Nova, and nothing is taken from a Nova that cannot be read or restarted."""

import json
from dataclasses import dataclass, field, replace

import pytest
from unit.plan.cards import Gpu
from unit.plan.world import Host, World, flavor, kinds, lines, pending, the

from ansible_collections.gpufleet.compute.plugins.module_utils._model.errors import GpuError
from ansible_collections.gpufleet.compute.plugins.module_utils._model.hardware import Function, Libvirt, LibvirtState
from ansible_collections.gpufleet.compute.plugins.module_utils._model.nova import OptionLine, RejectedValue, Settings
from ansible_collections.gpufleet.compute.plugins.plugin_utils._plan.report import report_files
from ansible_collections.gpufleet.compute.plugins.plugin_utils._steps.cloud import FenceProviders
from ansible_collections.gpufleet.compute.plugins.plugin_utils._steps.nova import ConfigureController

A, NIC, VF1, VF2 = "0000:41:00.0", "0000:5e:00.0", "0000:5e:00.1", "0000:5e:00.2"
NICS = [
    Function(NIC, "15b3", "1017", "020000", total_vfs=8),
    *(Function(address, "15b3", "1018", "020000", physfn=NIC) for address in (VF1, VF2)),
]
TITAN = {"name": "titan", "profile": "passthrough", "cards": "TITAN X", "flavors": [flavor("f")]}
TEN = {"name": "ten", "profile": "A100-10C"}
TWENTY = {"name": "twenty", "profile": "A100-20C"}
QAT = [{"name": "qat", "vendor_id": "8086", "product_id": each, "device_type": "type-VF"} for each in ("0443", "37c9")]
ONCE = {"address": NIC, "product_id": "1017", "one_time_use": "yes"}


@dataclass
class OddHost(Host):
    compute: dict | None = field(default_factory=dict)  # changes to its ServiceConfig; None where it is not found
    deployer: str = "packages"

    @property
    def nova(self):
        nova = super().nova
        if self.compute is None:
            return replace(nova, deployer=None, services=())
        config = replace(nova.services[0], **self.compute)
        return replace(nova, deployer=self.deployer, services=(config,))


def titan(*specs, **more):
    return OddHost([Gpu("titan", A)], Settings(device_specs=lines(*specs)), others=NICS, **more)


def on_hypervisor(libvirt, qemu):
    return {"libvirt": Libvirt(LibvirtState.ANSWERED, None, "gpu1", (), libvirt, qemu)}


FATAL_WITH_REPORTING = [
    ([{"address": NIC, "physical_network": None}], f"both {NIC} and its VFs"),
    ([{"address": NIC, "physical_network": ""}], f"both {NIC} and its VFs"),
    ([{"address": VF1, "resource_class": "a"}, {"address": VF2}], "differ in class or traits"),
    ([{"address": VF1, "live_migratable": "yes"}, {"address": VF2}], "differ in live_migratable"),
    ([{"address": VF1, "one_time_use": "no"}], "have one_time_use"),
    ([{"devname": "ens1f0", "physical_network": "physnet1"}], "forbids devname"),
]


@pytest.mark.parametrize(("specs", "reason"), FATAL_WITH_REPORTING)
def test_a_line_that_reporting_makes_fatal_is_refused_and_auto_yields_to_it(specs, reason):
    world = World(gpu1=titan(*specs), gpu2=titan())
    with pytest.raises(GpuError, match=f"^gpu1: nova-compute would not start.*{reason}.*turn report_in_placement on"):
        world.plan([TITAN], pci_in_placement=True)
    world.provision([TITAN])
    assert [host.settings.report_in_placement for host in world.hosts.values()] == [False, False]
    assert "f" in world.flavors


@pytest.mark.parametrize(
    ("specs", "version"),
    [
        ([{"address": NIC, "physical_network": "physnet1"}], "34.0.0"),
        ([{"address": VF1, "live_migratable": "no"}, {"address": VF2}], "34.0.0"),
        ([{"address": VF1, "live_migratable": "yes"}, {"address": VF2}], "33.0.0"),
    ],
)
def test_lines_that_nova_can_report_are_not_refused(specs, version):
    world = World(gpu1=titan(*specs, version=version))
    world.provision([TITAN], pci_in_placement=True)
    assert world.gpu1.settings.report_in_placement


def test_vfs_that_the_plan_turns_off_do_not_count():
    world = World(gpu1=OddHost([Gpu("a100", A)]))
    world.provision([TEN])
    world.provision([TEN | {"state": "absent"}, {"name": "whole", "profile": "passthrough", "cards": "A100"}])
    assert world.gpu1.settings.report_in_placement


@pytest.mark.parametrize("value", [True, False])
@pytest.mark.parametrize(
    ("libvirt", "qemu", "old"),
    [("9.10.0", "9.0.0", "libvirt 9.10.0"), ("10.0.0", "8.2.1", "QEMU 8.2.1"), ("8.0.0", None, "libvirt 8.0.0")],
)
def test_live_migratable_is_refused_on_an_old_hypervisor(value, libvirt, qemu, old):
    world = World(gpu1=titan(changes=on_hypervisor(libvirt, qemu)))
    with pytest.raises(GpuError, match=f"gpu1: .*this host has {old}. Upgrade"):
        world.plan([TITAN | {"live_migratable": value}])


@pytest.mark.parametrize(("qemu", "warns"), [("8.2.2", False), ("10.0.0", False), (None, True)])
def test_live_migratable_is_planned_on_a_new_or_unknown_hypervisor(qemu, warns):
    plan = World(gpu1=titan(changes=on_hypervisor("10.0.0", qemu))).plan([TITAN | {"live_migratable": True}])
    assert plan.compute_changes["gpu1"].device_specs[0]["live_migratable"] == "yes"
    assert any("QEMU's version is not known" in text for text in plan.warnings) is warns


def test_an_alias_with_two_lines_is_refused_under_pci_in_placement():
    world = World(Settings(aliases=lines(*QAT)), gpu1=titan())
    with pytest.raises(GpuError, match=r"ctl1: nova-api would not start.*qat.*turn pci_in_placement on"):
        world.plan([TITAN], pci_in_placement=True)
    world.provision([TITAN])
    assert not world.control.pci_in_placement


def override(name, section, option):
    return {"overrides": (OptionLine(f"${name}", 0, section, option, ""),)}


def test_auto_yields_to_an_environment_that_keeps_reporting_off():
    world = World(gpu1=titan(compute=override("OS_PCI__REPORT_IN_PLACEMENT", "pci", "report_in_placement")))
    with pytest.raises(GpuError, match="gpu1: the environment of nova-compute has OS_PCI__REPORT_IN_PLACEMENT"):
        world.plan([TITAN], pci_in_placement=True)
    world.provision([TITAN])
    assert not world.control.pci_in_placement


def test_auto_stays_off_under_juju_and_the_note_names_it():
    planned = World(gpu1=titan(deployer="juju")).sequence([TITAN]).hosts
    assert the(ConfigureController, planned["ctl1"]).edit.change.pci_in_placement is None
    assert kinds(planned["gpu1"]) == ["LayOutCards"]
    assert "Juju writes Nova's files here" in pending(planned["gpu1"])


@pytest.mark.parametrize(
    "odd",
    [
        {"specs": [ONCE]},
        {"compute": {"rejected": (RejectedValue(OptionLine("f", 3, "mdev_x", "max_instances", "0"), "It is 0."),)}},
    ],
)
def test_an_earlier_error_holds_only_the_host_that_a_restart_would_stop(odd):
    world = World(gpu1=titan(*odd.get("specs", ()), compute=odd.get("compute", {})), gpu2=titan())
    planned = world.sequence([TITAN], pci_in_placement=False).hosts
    assert kinds(planned["gpu1"]) == []
    assert pending(planned["gpu1"]).endswith("and run again.")
    assert (kinds(planned["gpu2"]), kinds(planned["ctl1"])) == (
        ["LayOutCards", "ConfigureCompute"],
        ["ConfigureController"],
    )


@pytest.mark.parametrize("odd", [{"compute": {"running": False}}, {"deployer": "kolla"}])
def test_an_earlier_error_is_a_warning_where_the_run_stops_nothing(odd):
    world = World(gpu1=titan(ONCE, **odd))
    assert "LayOutCards" in kinds(world.steps_of("gpu1", [TITAN], pci_in_placement=False))
    assert any("error from before this run" in text for text in world.plan([TITAN], pci_in_placement=False).warnings)


def test_an_earlier_error_that_the_plan_cures_holds_nothing():
    world = World(gpu1=titan(ONCE))
    world.provision([TITAN], pci_in_placement=True)
    assert json.dumps(ONCE) in world.gpu1.settings.device_specs


@pytest.mark.parametrize(("version", "waits"), [("27.5.1", False), ("28.0.0", True)])
def test_a_filter_that_the_release_has_lost_holds_the_controller(version, waits):
    world = World(Settings(enabled_filters=("AvailabilityZoneFilter",)), gpu1=titan(version=version))
    planned = world.sequence([TITAN]).hosts
    assert ("no AvailabilityZoneFilter" in pending(planned["ctl1"])) is waits
    assert (kinds(planned["ctl1"]), kinds(planned["gpu1"])[:1]) == (
        [] if waits else ["ConfigureController"],
        ["LayOutCards"],
    )


def provisioned(pool, model, **odd):
    world = World(gpu1=OddHost([Gpu(model, A)]))
    world.provision([pool], pci_in_placement=False)
    for name, value in odd.items():
        setattr(world.gpu1, name, value)
    return world


@pytest.mark.parametrize("deployer", [None, "files"])
@pytest.mark.parametrize(
    ("before", "model", "after"),
    [(TEN, "a100", [TWENTY]), (TEN, "a100", []), (TITAN, "titan", [])],
)
def test_nothing_is_taken_from_a_known_host_whose_nova_is_not_found(deployer, before, model, after):
    world, pools = provisioned(before, model, compute=None), [before | {"state": "absent"}, *after]
    planned = world.sequence(pools, deployer=deployer).hosts
    assert (kinds(planned["gpu1"]), planned["gpu1"].changes_cards, kinds(planned["ctl1"])) == ([], False, [])
    assert "gpu_nova_config_files" in pending(planned["gpu1"])
    assert "# Not yet" in report_files(world.plan(pools, deployer=deployer))["nova/gpu1.conf"]


def test_a_quarantined_card_is_fenced_although_nova_is_not_found():
    world = provisioned(TEN, "a100", compute=None, variables={"quarantine": [A]})
    steps = world.steps_of("gpu1", [TEN])
    assert kinds(steps) == ["FenceProviders", "RecordQuarantine"]
    assert set(the(FenceProviders, steps).idle) == set(world.gpu1.providers)


def test_cards_are_still_added_where_nova_is_not_found_and_auto_stays_off():
    plan = (world := World(gpu1=titan(compute=None))).plan([TITAN])
    assert kinds(world.steps_of("gpu1", [TITAN])) == ["LayOutCards"]
    assert "not found on gpu1" in plan.scheduling.why_not


def test_a_card_waits_for_the_restart_of_a_nova_whose_named_files_were_edited():
    world = provisioned(TEN, "a100", compute={"without_unit": True}, deployer=None)
    pools = [TEN | {"state": "absent"}, TWENTY]
    steps = world.steps_of("gpu1", pools)
    assert kinds(steps) == ["FenceProviders", "ConfigureCompute"]
    world.take_round("gpu1", steps)
    world.gpu1.compute["stale"] = True
    steps = world.steps_of("gpu1", pools)
    assert not steps.changes_cards
    assert "Restart it" in pending(steps)
    world.gpu1.compute["stale"] = False
    assert "LayOutCards" in kinds(world.steps_of("gpu1", pools))
