"""What stops a nova-compute that reports PCI devices, held against Nova's own translator."""

import json
from types import SimpleNamespace
from unittest import mock

import nova.conf
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from nova import exception
from nova.compute import pci_placement_translator as translator
from nova.pci import whitelist

from ansible_collections.gpufleet.compute.plugins.module_utils._model.hardware import (
    Function,
    HostFacts,
    Iommu,
    Libvirt,
    LibvirtState,
)
from ansible_collections.gpufleet.compute.plugins.module_utils._model.nova import Service, Settings
from ansible_collections.gpufleet.compute.plugins.module_utils._model.release import Release
from ansible_collections.gpufleet.compute.plugins.plugin_utils._nova.device_spec import device_type
from ansible_collections.gpufleet.compute.plugins.plugin_utils._nova.fatal import faults_in_settings, faults_with_host

RELEASE = Release((34,))
PF, *VFS = "0000:5e:00.0", "0000:5e:00.1", "0000:5e:00.2"
FUNCTIONS = (
    Function(PF, "15b3", "1017", "020000", total_vfs=8),
    *(Function(address, "15b3", "1018", "020000", physfn=PF) for address in VFS),
)
FACTS = HostFacts("gpu1", Iommu(True), Libvirt(LibvirtState.ABSENT), functions=FUNCTIONS)
TAGS = st.fixed_dictionaries(
    {},
    optional={
        "physical_network": st.sampled_from([None, "", "physnet1"]),
        "live_migratable": st.sampled_from(["yes", "no", None]),
        "resource_class": st.just("a"),
    },
)
TARGETS = st.sampled_from(
    [[{"address": vf} for vf in VFS]] * 4
    + [[{"address": PF}], [{"address": PF, "product_id": "1017"}, {"address": VFS[0]}], [{"devname": "ens1f0"}]]
)


@pytest.fixture(scope="module", autouse=True)
def sysfs():
    with (
        mock.patch("nova.pci.utils.is_physical_function", lambda *fields: "{}:{}:{}.{}".format(*fields) == PF),
        mock.patch("nova.pci.utils.get_function_by_ifname", return_value=(None, False)),
    ):
        yield
    nova.conf.CONF.reset()


def nova_reports(lines):
    specs, scope = whitelist.Whitelist(lines), translator.PlacementView("gpu1", [])
    try:
        translator.ensure_no_dev_spec_with_devname(specs.specs)
        for function in FUNCTIONS:
            device = SimpleNamespace(
                address=function.address,
                parent_addr=function.physfn,
                dev_type=device_type(function),
                vendor_id=function.vendor_id,
                product_id=function.product_id,
                card_serial_number=None,
                status="available",
                instance_uuid=None,
            )
            if spec := specs.get_devspec(device):
                scope.process_dev(device, spec)
    except exception.PlacementPciException:
        return False
    return True


@settings(max_examples=300, derandomize=True, database=None, deadline=None)
@given(TARGETS, TAGS, TAGS)
def test_devices_are_refused_as_in_nova(targets, first, second):
    lines = tuple(json.dumps(target | tags) for target, tags in zip(targets, (first, second), strict=False))
    ours = Settings(device_specs=lines, report_in_placement=True)
    faults = [*faults_in_settings(Service.COMPUTE, ours, RELEASE), *faults_with_host(ours, FACTS, RELEASE)]
    assert nova_reports(lines) == (not faults)
