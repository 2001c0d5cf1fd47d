import json

import pytest
from hypothesis import HealthCheck, given, settings
from hypothesis import strategies as st
from unit.nova_conf.oslo import files, read_with_oslo

from ansible_collections.gpufleet.compute.plugins.module_utils._model.errors import GpuError
from ansible_collections.gpufleet.compute.plugins.module_utils._model.nova import MdevSection, NovaChange, Service
from ansible_collections.gpufleet.compute.plugins.module_utils._nova_conf.editor import edit
from ansible_collections.gpufleet.compute.plugins.module_utils._nova_conf.ini import Document
from ansible_collections.gpufleet.compute.plugins.module_utils._nova_conf.masking import masked
from ansible_collections.gpufleet.compute.plugins.module_utils._nova_conf.reader import Reader
from ansible_collections.gpufleet.compute.plugins.module_utils._nova_conf.state import FileChange
from ansible_collections.gpufleet.compute.plugins.module_utils._nova_conf.undo import undo
from ansible_collections.gpufleet.compute.plugins.module_utils._nova_conf.validation import validated

ALIAS = NovaChange(aliases=({"name": "a", "vendor_id": "10de"},))
ALIAS_LINE = 'alias = {"name": "a", "vendor_id": "10de"}\n'
ADDRESS = "0000:41:00.4"


def edited(change, *texts, service=Service.COMPUTE, major=34):
    documents = [Document(name, text) for name, text in zip(("nova.conf", "own.conf"), texts, strict=False)]
    edit([Reader(service, documents, major)], [], change)
    result = [document.text for document in documents]
    edit([Reader(service, documents, major)], [], change)
    assert [document.text for document in documents] == result, "a second run edits nothing"
    return result


def test_keeps_every_other_byte():
    before = "# caf\udce9\r\n[PCI]\r\nalias: {}  \r\n\r\n; end\r\n[api]\r\nx=1"
    assert edited(NovaChange(aliases=ALIAS.aliases, pci_in_placement=True), before) == [
        before.replace("{}  \r\n", "{}  \r\n" + ALIAS_LINE.replace("\n", "\r\n"))
        + "\r\n\r\n[filter_scheduler]\r\npci_in_placement = true\r\n"
    ]


def test_settings_that_hold_in_another_form_cause_no_edit():
    text = (
        '[DEFAULT]\npci_alias = {"vendor_id":"10de",\n  "name":"a"}\n'
        '[pci]\npassthrough_whitelist = [{"vendor_id":"10de"}]\nreport_in_placement = YES\n'
        f"[devices]\nenabled_vgpu_types = t\n[vgpu_t]\ndevice_addresses = 0000:42:00.4, {ADDRESS}\n"
    )
    section = MdevSection("t", (ADDRESS, "0000:42:00.4"), "VGPU")
    change = NovaChange(
        ({"vendor_id": "10de"},), aliases=ALIAS.aliases, mdev_types=(section,), report_in_placement=True
    )
    assert edited(change, text) == [text]


def test_removes_a_spec_from_every_file_and_from_inside_a_list():
    change = NovaChange(remove_device_specs=({"a": "1"},))
    old = '[DEFAULT]\npci_passthrough_whitelist = [{"a": "1"},\n  {"b": "$$x"}]\n'
    assert edited(change, old, '[pci]\ndevice_spec = {"a":"1"}\n# kept\n') == [
        '[DEFAULT]\npci_passthrough_whitelist = [{"b": "\\$x"}]\n',
        "[pci]\n# kept\n",
    ]


def test_replaces_mdev_types_and_their_old_spellings():
    old = "[devices]\nenabled_vgpu_types = gone,t\n"
    old += "\n[vgpu_gone]\ndevice_addresses = x\n\n[vgpu_t]\ndevice_addresses = y\n"
    change = NovaChange(mdev_types=(MdevSection("t", (ADDRESS,)),), remove_mdev_types=("gone",))
    assert edited(change, old, "[mdev_t]\nmax_instances = 3\n") == [
        f"[devices]\nenabled_mdev_types = t\n\n[mdev_t]\ndevice_addresses = {ADDRESS}\n",
        "",
    ]


def test_writes_the_names_that_an_old_release_reads():
    change = NovaChange(({"vendor_id": "10de"},), mdev_types=(MdevSection("t", (ADDRESS,)),))
    assert edited(change, "", major=22) == [
        '[pci]\npassthrough_whitelist = {"vendor_id": "10de"}\n\n[devices]\nenabled_vgpu_types = t\n\n'
        f"[vgpu_t]\ndevice_addresses = {ADDRESS}\n"
    ]


def test_appends_filters_to_the_line_that_wins():
    texts = "[DEFAULT]\nscheduler_default_filters = A\n", "[filter_scheduler]\nenabled_filters = B\n"
    assert edited(NovaChange(filters=("C", "B")), *texts, service=Service.SCHEDULER, major=22) == [
        "[DEFAULT]\n",
        "[filter_scheduler]\nenabled_filters = B,C\n",
    ]


def test_keeps_the_placement_limits_that_the_operator_set():
    before = "[placement]\nmax_allocation_candidates = 5\n"
    [after] = edited(NovaChange(placement_limits=True), before, service=Service.PLACEMENT)
    assert after.startswith(before + "allocation_candidates_generation_strategy = breadth-first\n\n[workarounds]\n")


@pytest.mark.parametrize("api_requested", [True, False])
def test_services_that_share_a_file_each_get_an_alias_once(api_requested):
    shared = Document("nova.conf", "[pci]\n")
    own = [Document(name, '[pci]\nalias = {"name": "a"}\n') for name in ("compute.conf", "api.conf")]
    compute, api = Reader(Service.COMPUTE, [shared, own[0]], 34), Reader(Service.API, [shared, own[1]], 34)
    edit([compute, api] if api_requested else [compute], [] if api_requested else [api], ALIAS)
    assert [document.text for document in (shared, *own)] == ["[pci]\n" + ALIAS_LINE, "[pci]\n", "[pci]\n"]


def test_corrects_a_rejected_value_that_the_change_names():
    text = "[pci]\nreport_in_placement = maybe\n"
    assert edited(NovaChange(report_in_placement=False), text) == [text.replace("maybe", "false")]
    with pytest.raises(GpuError, match=r"Line 2 of nova\.conf sets report_in_placement"):
        edited(ALIAS, text)


def test_refuses_an_address_that_another_type_has():
    text = f"[devices]\nenabled_mdev_types = other\n[mdev_other]\ndevice_addresses = {ADDRESS}\n"
    with pytest.raises(GpuError, match="more than once"):
        edited(NovaChange(mdev_types=(MdevSection("t", (ADDRESS,)),)), text)


def test_refuses_an_edit_that_does_not_give_the_settings():
    document = Document("nova.conf", "")
    with pytest.raises(GpuError, match="reads each file once"):
        edit([Reader(Service.API, [document, document], 34)], [], ALIAS)


def test_refuses_to_rewrite_an_option_that_has_swallowed_another():
    text = "[filter_scheduler]\nenabled_filters = A\n  password = hunter2\n"
    with pytest.raises(GpuError, match=r"Line 3 of nova\.conf is indented, so it is part of enabled_filters"):
        edited(NovaChange(filters=("B",)), text, service=Service.SCHEDULER)


@settings(max_examples=40, derandomize=True, deadline=None, database=None, suppress_health_check=list(HealthCheck))
@given(
    files(), st.lists(st.sampled_from([*"\"'\\$#;=é漢", "$host", "${host}", "{{ x }}", "%s"]), min_size=1).map("".join)
)
def test_oslo_config_reads_any_name_back_from_any_file_and_undo_needs_no_password(tmp_path, text, name):
    before = f"[DEFAULT]\nhost = gpu1\npassword = hunter2\n{text}"
    alias, spec = {"name": name}, {"address": ADDRESS, "physical_network": name}
    change = NovaChange((spec,), aliases=(alias,), mdev_types=(MdevSection("a", (ADDRESS,)),), report_in_placement=True)
    try:
        [after] = edited(validated(change, 34), before)
    except GpuError as error:
        assert str(error).startswith("Line ")
        return
    (tmp_path / "nova.conf").write_bytes(after.encode())
    specs, aliases, types, reports, *_ = read_with_oslo([tmp_path / "nova.conf"])
    assert (json.dumps(spec) in specs, json.dumps(alias) in aliases, reports) == (True, True, True)
    assert ("a", [ADDRESS], "VGPU", None) in types

    kept, document = FileChange("f", masked("f", before), masked("f", after)), Document("f", after)
    undo(document, kept)
    assert document.text == before
    assert "hunter2" not in repr(kept)
