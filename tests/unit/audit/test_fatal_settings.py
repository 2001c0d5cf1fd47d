"""Settings with which a service does not start, and lines that its environment overrides."""

import pytest
from unit.audit.builders import found, passthrough
from unit.audit.cases import V100_SPEC, typed, with_specs

from ansible_collections.gpufleet.compute.plugins.module_utils._model.hardware import Libvirt, LibvirtState
from ansible_collections.gpufleet.compute.plugins.module_utils._model.nova import OptionLine


def test_a_devname_stops_reporting_also_where_it_is_neutrons():
    site = with_specs(passthrough(), V100_SPEC, {"devname": "ens1f0", "physical_network": "physnet1"})
    (finding,) = found(site, "config-invalid")
    assert "Name ens1f0 by its address" in finding.fix


@pytest.mark.parametrize(("version", "count"), [("27.5.1", 0), ("28.0.0", 1)])
def test_a_removed_filter_stops_the_scheduler(version, count):
    site = passthrough(version=version)
    site.configure_control(enabled_filters=("AvailabilityZoneFilter", "PciPassthroughFilter"))
    assert [finding.subject for finding in found(site, "config-invalid")] == ["enabled_filters"] * count


@pytest.mark.parametrize(("qemu", "count"), [("8.2.1", 1), ("8.2.2", 0), (None, 0)])
def test_live_migratable_stops_nova_on_an_old_qemu(qemu, count):
    libvirt = Libvirt(LibvirtState.ANSWERED, version="10.0.0", qemu_version=qemu)
    site = with_specs(passthrough(facts={"libvirt": libvirt}), V100_SPEC | {"live_migratable": "no"})
    assert len(found(site, "config-invalid")) == count


@pytest.mark.parametrize(("value", "count"), [("false", 1), ("true", 0)])
def test_a_line_that_the_environment_overrides_is_ignored(value, count):
    site = typed(passthrough(), "pci", "report_in_placement", value)
    site.service["overrides"] = (OptionLine("$OS_PCI__REPORT_IN_PLACEMENT", 0, "pci", "report_in_placement", "true"),)
    assert ["OS_PCI__REPORT_IN_PLACEMENT" in each.cause for each in found(site, "config-ignored")] == [True] * count
