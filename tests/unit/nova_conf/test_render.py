import pytest

from ansible_collections.gpufleet.compute.plugins.module_utils._model.errors import GpuError
from ansible_collections.gpufleet.compute.plugins.module_utils._model.nova import (
    MdevSection,
    NovaChange,
    Service,
    Settings,
)
from ansible_collections.gpufleet.compute.plugins.module_utils._nova_conf.merge import apply_change
from ansible_collections.gpufleet.compute.plugins.module_utils._nova_conf.render import render, render_placement_limits


def test_renders_merged_lists_and_removals_in_the_names_of_the_release():
    current = Settings(('[{"address": "old"}, {"address": "nic"}]',), mdev_types=(MdevSection("a"), MdevSection("b")))
    change = NovaChange(
        device_specs=({"address": "4:00.0"}, {"address": "0000:04:00.0"}),
        remove_device_specs=({"address": "old"},),
        mdev_types=(MdevSection("c", ("A1:00.4",), "VGPU"),),
        remove_mdev_types=("b",),
        report_in_placement=False,
        filters=("PciPassthroughFilter",),
    )
    assert render(change, current, 22).splitlines() == [
        '# Remove passthrough_whitelist = {"address": "old"}',
        "# Remove the mdev type b, with its section",
        "",
        "[pci]",
        'passthrough_whitelist = {"address": "0000:04:00.0"}',
        "",
        "[devices]",
        "enabled_vgpu_types = a,c",
        "",
        "[vgpu_c]",
        "device_addresses = 0000:a1:00.4",
        "",
        "[filter_scheduler]",
        "enabled_filters = AvailabilityZoneFilter,ComputeFilter,ComputeCapabilitiesFilter,ImagePropertiesFilter,"
        "ServerGroupAntiAffinityFilter,ServerGroupAffinityFilter,PciPassthroughFilter",
    ]


def test_renders_placement_limits():
    assert render_placement_limits().endswith("\n[workarounds]\noptimize_for_wide_provider_trees = true\n")


@pytest.mark.parametrize(
    ("change", "concerned"),
    [
        (NovaChange(device_specs=({"vendor_id": "10de"},)), "compute"),
        (NovaChange(mdev_types=(MdevSection("a"),), report_in_placement=True), "compute"),
        (NovaChange(aliases=({"name": "a"},)), "compute api"),
        (NovaChange(pci_in_placement=True), "compute api scheduler conductor"),
        (NovaChange(filters=("PciPassthroughFilter",)), "scheduler"),
        (NovaChange(placement_limits=True), "placement"),
        (NovaChange(filters=("ComputeFilter",), pci_in_placement=False, remove_aliases=("a",)), ""),
    ],
)
def test_a_change_concerns_only_the_services_that_use_it(change, concerned):
    after = {service: apply_change(Settings(), change, service, 34) for service in Service}
    assert [service.value for service in Service if after[service] != Settings()] == concerned.split()
    assert all(apply_change(settings, change, service, 34) == settings for service, settings in after.items())


@pytest.mark.parametrize(
    ("change", "message"),
    [
        (NovaChange(device_specs=({"adress": "0000:04:00.0"},)), "every PCI device"),
        (NovaChange(device_specs=({"address": 2460.0},)), "0000:41:00.0"),
        (NovaChange(device_specs=({"product_id": 1234},)), "Quote it"),
        (NovaChange(aliases=({"name": "a\n[database]"},)), "line break"),
        (NovaChange(aliases=({"name": "a", "device_type": "type-pf"},)), "Did you mean type-PF"),
        (NovaChange(aliases=({"name": "a", "vendor": "10de"},)), "Did you mean vendor_id"),
        (NovaChange(aliases=({"vendor_id": "10de"},)), "has no name"),
        (NovaChange(mdev_types=(MdevSection("a]\n[b"),)), "no mdev type"),
        (NovaChange(mdev_types=(MdevSection("a"), MdevSection("a"))), "2 times"),
        (NovaChange(mdev_types=(MdevSection("a", mdev_class="custom_a"),)), "neither VGPU nor CUSTOM_"),
        (NovaChange(mdev_types=(MdevSection("a", mdev_class="CUSTOM_A\n"),)), "line break"),
        (NovaChange(mdev_types=(MdevSection("a", max_instances=2),)), "Nova 26 has no max_instances"),
        (NovaChange(pci_in_placement=True), "upgrade to Nova 27"),
        (NovaChange(filters=("A,B",)), "no filter"),
    ],
)
def test_refuses_what_nova_would_reject_or_misread(change, message):
    with pytest.raises(GpuError, match=message):
        apply_change(Settings(), change, Service.COMPUTE, 26)
