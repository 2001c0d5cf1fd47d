"""device_spec and alias, held against Nova's own classes."""

import json
import re
from types import SimpleNamespace
from unittest import mock

import nova.conf
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from nova import objects
from nova.compute import pci_placement_translator as translator
from nova.pci import request, stats, whitelist

from ansible_collections.gpufleet.compute.plugins.module_utils._model.hardware import (
    Function,
    HostFacts,
    Iommu,
    Libvirt,
    LibvirtState,
)
from ansible_collections.gpufleet.compute.plugins.module_utils._model.nova import Settings
from ansible_collections.gpufleet.compute.plugins.module_utils._model.release import Release
from ansible_collections.gpufleet.compute.plugins.plugin_utils._nova import bugs
from ansible_collections.gpufleet.compute.plugins.plugin_utils._nova.alias_schema import alias_faults
from ansible_collections.gpufleet.compute.plugins.plugin_utils._nova.aliases import alias_matches
from ansible_collections.gpufleet.compute.plugins.plugin_utils._nova.device_spec import (
    device_type,
    parse_entry,
    parse_line,
)
from ansible_collections.gpufleet.compute.plugins.plugin_utils._nova.fatal import spec_line_fault
from ansible_collections.gpufleet.compute.plugins.plugin_utils._nova.names import AttachmentType, pci_class, pci_traits
from ansible_collections.gpufleet.compute.plugins.plugin_utils._nova.offers import Offer

objects.register_all()

RELEASE = Release((34,))
PF = "0000:4f:00.0"
FUNCTIONS = [
    Function(PF, "10de", "20f1", "030200", total_vfs=16),
    Function("0000:4f:00.4", "10de", "20f1", "030200", physfn=PF),
    Function("0000:4f:01.0", "10de", "20f1", "030200", physfn=PF),
    Function("0000:04:00.0", "10de", "1db4", "030200"),
    Function("0004:04:00.0", "8086", "1db4", "020000"),
]
FACTS = HostFacts("gpu1", Iommu(True), Libvirt(LibvirtState.ABSENT), functions=tuple(FUNCTIONS))
seeded = settings(max_examples=300, derandomize=True, database=None, deadline=None)


def mostly(sound, odd):
    return st.sampled_from([*sound] * 8 + [*odd])


def entries(required=None, **optional):
    return st.fixed_dictionaries(required or {}, optional=optional)


FIELDS = {
    "domain": mostly(["0000", "0", "4", "*", ""], ["10000", "0x4", " * "]),
    "bus": mostly(["4f", "4F", "04", "4", "*", ""], ["4*", "100", "-1"]),
    "slot": mostly(["00", "01", "0", "*", ""], ["20", "0[01]", "("]),
    "function": mostly(["0", "4", "*", ""], ["8", " ", "[0]", "0.0"]),
}
GLOBS = st.builds(
    lambda shape, fields: shape.format(**fields),
    mostly(
        ["{domain}:{bus}:{slot}.{function}", "{bus}:{slot}.{function}", "{bus}:{slot}"], ["0:{domain}:{bus}:{slot}"]
    ),
    entries(FIELDS),
)
PF_FIELDS = dict(zip(FIELDS, re.split("[:.]", PF), strict=True))
FLAGS = mostly(["yes", "No", " true", "0"], ["maybe", "", True, 2, None])
SPECS = entries(
    address=GLOBS | entries(**FIELDS) | st.sampled_from([PF, PF_FIELDS, {**PF_FIELDS, "bus": "4F"}, 4, None]),
    vendor_id=mostly(["10de", "10DE", "0x10de", "*", " * "], ["nvidia", 4318, "110de", ""]),
    product_id=mostly(["20f1", "1DB4", "*"], [" * ", None]),
    managed=FLAGS,
    one_time_use=FLAGS,
    adress=st.just(PF),
)
ALIASES = entries(
    {"name": mostly(["a", "b", " a"], ["", 1])},
    vendor_id=mostly(["10de", "10DE"], ["0x10de", 4318, "10d"]),
    product_id=mostly(["20f1", "1DB4"], ["*"]),
    device_type=mostly(["type-PCI", "type-PF", "type-VF"], ["type-pf"]),
    numa_policy=mostly(["legacy", "socket"], ["none"]),
    resource_class=st.just("a"),
    live_migratable=mostly(["yes", "no"], ["maybe", True]),
)


@pytest.fixture(scope="module", autouse=True)
def host():
    """Nova asks sysfs whether an address is a PF."""

    def is_pf(*fields):
        return "{}:{}:{}.{}".format(*fields) == PF

    with mock.patch("nova.pci.utils.is_physical_function", is_pf):
        yield
    nova.conf.CONF.reset()


def accepted(parse):
    """None where Nova stops, be it with a message or a crash."""
    try:
        return parse()
    except Exception:
        return None


def nova_aliases(lines, in_placement):
    nova.conf.CONF.set_override("alias", lines, "pci")
    nova.conf.CONF.set_override("pci_in_placement", in_placement, "filter_scheduler")
    return accepted(request.get_alias_from_config.__wrapped__)


@seeded
@given(SPECS | st.lists(SPECS, max_size=2), st.booleans())
def test_a_device_spec_is_refused_and_matched_as_in_nova(value, reports):
    line = json.dumps(value)
    nova.conf.CONF.set_override("report_in_placement", reports, "pci")
    theirs = accepted(lambda: whitelist.Whitelist([line]))
    assert (theirs is None) == bool(spec_line_fault(line, Settings(report_in_placement=reports), RELEASE))
    for function in FUNCTIONS if theirs else ():
        device = {"vendor_id": function.vendor_id, "product_id": function.product_id}
        device |= {"address": function.address, "parent_addr": function.physfn}
        assert [spec.matches(function) for spec in parse_line(line)] == [spec.match(device) for spec in theirs.specs]
    for spec in parse_line(line) if theirs else ():
        assert spec.matched_in(FACTS) == list(filter(spec.matches, FUNCTIONS))


@pytest.mark.parametrize(
    "bus", ["(1a)|(3b)|(4f)|(88)|(b1)", "^((1[ab])|(?:3.)|(4f)|(88|89))$", "([3-9a-f]){2}", "(4|5)(e|f)"]
)
def test_an_address_may_have_any_number_of_plain_groups(bus):
    line = json.dumps({"address": {"bus": bus}})
    assert whitelist.Whitelist([line]).specs
    assert parse_line(line)[0].matched_in(FACTS) == FUNCTIONS[:3]


@seeded
@given(st.lists(ALIASES | st.sampled_from([[], {}, {"name": "a", "address": PF}]), max_size=3), st.booleans())
def test_aliases_are_refused_as_in_nova(values, in_placement):
    lines = list(map(json.dumps, values))
    assert (nova_aliases(lines, in_placement) is None) == any(alias_faults(lines, RELEASE, in_placement))


@seeded
@given(ALIASES, entries(live_migratable=st.sampled_from(["yes", "no"])))
def test_an_alias_matches_the_devices_that_novas_tracker_gives_it(alias, tags):
    alias = {**alias, "name": "a", "resource_class": "a"}
    if (parsed := nova_aliases([json.dumps(alias)], in_placement=True)) is None:
        return
    wanted = objects.InstancePCIRequest(count=1, spec=parsed["a"][1], alias_name="a", numa_policy="preferred")
    for function in FUNCTIONS:
        tracker = stats.PciDeviceStats(objects.NUMATopology(), dev_filter=whitelist.Whitelist([json.dumps(tags)]))
        ids = {"vendor_id": function.vendor_id, "product_id": function.product_id, "dev_type": device_type(function)}
        place = {"address": function.address, "parent_addr": function.physfn, "numa_node": 0}
        tracker.add_device(SimpleNamespace(**ids, **place, extra_info={}, card_serial_number=None))
        offer = Offer(function.address, AttachmentType.PCI, "", spec=parse_entry(tags))
        assert alias_matches(alias, function, offer) == tracker.support_requests([wanted], None)


NAMES = st.sampled_from(["VGPU", "pgpu", "custom_a-b", "HW_GPU_API_VULKAN", "hw_gpu_api_vulkan"]) | st.text("aZ_ -.,5")


@seeded
@given(NAMES)
def test_classes_and_traits_are_named_as_in_nova(name):
    assert pci_class(name, "10de", "20f1") == translator.get_resource_class(name, "10de", "20f1")
    assert pci_traits(name) == translator.get_traits(name)


@pytest.mark.parametrize(
    ("numbers", "affected"),
    [((26, 3), False), ((28, 9), True), ((29, 3, 9), True), ((29, 4, 0), False), ((30, 1), True), ((32,), False)],
)
def test_a_bug_is_fixed_series_by_series(numbers, affected):
    assert bugs.EXTRA_VFS.is_in(Release(numbers)) is affected
