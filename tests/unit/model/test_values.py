import json

import pytest
from unit.plan.cards import A100_MIG

from ansible_collections.gpufleet.compute.plugins.module_utils._host import store
from ansible_collections.gpufleet.compute.plugins.module_utils._model.address import parse_address
from ansible_collections.gpufleet.compute.plugins.module_utils._model.data import from_data, to_data
from ansible_collections.gpufleet.compute.plugins.module_utils._model.errors import GpuError
from ansible_collections.gpufleet.compute.plugins.module_utils._model.layout import (
    CardLayout,
    Layout,
    Mdev,
    Use,
    stable_mdev_uuid,
)
from ansible_collections.gpufleet.compute.plugins.module_utils._model.mig import (
    MigProfile,
    find_profile,
    instance_profile,
    place,
)
from ansible_collections.gpufleet.compute.plugins.module_utils._model.profiles import names_model, profile_model
from ansible_collections.gpufleet.compute.plugins.module_utils._model.release import parse_release

FORMAT_1 = """{"format": 1, "cards": [{"address": "0000:41:00.0", "use": "vgpu", "pci_id": "10de:20f1",
    "pools": ["a100"], "sriov": true, "mig_instances": ["3g.20gb"], "mixed_sizes": false, "vendor_vgpus": [],
    "vf_count": null, "vfio_vfs": [],
    "mdevs": [{"uuid": "6f1c7a52-0d0e-5b8e-9c43-7d0c1f5a2e90", "type": "nvidia-476", "parent": "0000:41:00.4"}]}]}"""


@pytest.mark.parametrize(
    ("typed", "address"),
    [
        (" 4F:00.0 ", "0000:4f:00.0"),
        ("00000000:4F:00.0", "0000:4f:00.0"),
        ("4:4:0.1", "0004:04:00.1"),
        ("10000:01:00.0",) * 2,
    ],
)
def test_addresses_come_out_in_the_kernels_spelling(typed, address):
    assert parse_address(typed) == address


@pytest.mark.parametrize("typed", ["41:00", "41:20.0", "41:00.8", "../41:00.0", "0000:41:00.0\nx"])
def test_other_text_is_no_address(typed):
    with pytest.raises(GpuError, match="not a PCI address"):
        parse_address(typed)


@pytest.mark.parametrize(
    ("typed", "numbers"),
    [
        ("31.1.0", (31, 1, 0)),
        (2025.1, (31,)),
        (" Epoxy", (31,)),
        ("3:22.2.1-0ubuntu1", (22, 2, 1)),
        ("2026.2", (34,)),
        ("zed", (26,)),
    ],
)
def test_a_release_is_known_by_number_date_or_name(typed, numbers):
    assert parse_release(typed).numbers == numbers


@pytest.mark.parametrize(("typed", "example"), [("caracall", "caracal"), ("2.100", "epoxy"), ("2025.3", "epoxy")])
def test_an_unknown_release_is_refused(typed, example):
    with pytest.raises(GpuError, match=f"no Nova release.*{example}"):
        parse_release(typed)


def test_a_series_alone_counts_as_its_last_release():
    assert [parse_release(each).at_least(22, 2, 1) for each in ("victoria", "22.2.0", "ussuri")] == [True, False, False]


@pytest.mark.parametrize(
    ("name", "model", "matches"),
    [
        ("GA100 [A100 PCIe 40GB]", "A10", False),
        ("L40S", "L40", False),
        ("RTX 6000 Ada Generation", "rtx6000-ada", True),
    ],
)
def test_models_match_by_whole_words(name, model, matches):
    assert names_model(name, model) == matches


@pytest.mark.parametrize(
    ("profile", "model", "instance"),
    [
        ("GRID T4-2B4", "t4", None),
        ("L40S-8Q", "l40s", None),
        ("NVIDIA RTX6000-Ada-8Q", "rtx6000 ada", None),
        ("A100D-2-20C", "a100", "2g.20gb"),
        ("A100-1-5CME", "a100", "1g.5gb+me"),
        ("nvidia-471", None, None),
    ],
)
def test_a_profile_names_its_model_and_its_mig_instance(profile, model, instance):
    assert (profile_model(profile), instance_profile(profile)) == (model, instance)


def test_an_instance_is_found_under_the_name_that_the_card_has_for_it():
    offered = [MigProfile(name, 1, 1, (0,)) for name in ("1g.18gb", "1g.24gb", "1g.24gb+gfx")]
    assert [find_profile(offered, name).name for name in ("1g.17gb", "1g.24gb")] == ["1g.18gb", "1g.24gb+gfx"]


def test_instances_are_placed_where_first_fit_would_fail():
    one, two, three, *_ = A100_MIG
    assert {(profile.name, start) for profile, start in place([three, two, two])} == {
        ("3g.20gb", 4),
        ("2g.10gb", 0),
        ("2g.10gb", 2),
    }
    assert place([three, three, one]) is None


def test_the_stable_uuid_never_changes():
    assert stable_mdev_uuid("gpu1", "0000:41:00.4", "nvidia-471", 0) == "dd0df927-71d9-5cd7-b2d0-071e931062ca"


def test_a_layout_of_format_1_opens_whole(tmp_path):
    (tmp_path / "layout.json").write_text(FORMAT_1)
    mdev = Mdev("6f1c7a52-0d0e-5b8e-9c43-7d0c1f5a2e90", "nvidia-476", "0000:41:00.4")
    card = CardLayout("0000:41:00.0", Use.VGPU, "10de:20f1", ("a100",), True, (mdev,), mig_instances=("3g.20gb",))
    assert store.load_layout(tmp_path / "layout.json") == Layout((card,))
    assert from_data(Layout, json.loads(json.dumps(to_data(Layout((card,)))))) == Layout((card,))


@pytest.mark.parametrize(
    ("text", "message"),
    [(FORMAT_1[:90], "cannot be read"), ('{"format": 1, "cards": 3}', "cannot be read"), ('{"format": 2}', "Upgrade")],
)
def test_a_damaged_or_newer_layout_is_refused(tmp_path, text, message):
    (tmp_path / "layout.json").write_text(text)
    with pytest.raises(GpuError, match=message):
        store.load_layout(tmp_path / "layout.json")


def test_text_that_ansible_has_marked_comes_out_plain():
    class Marked(str):
        def __str__(self):
            return self

    (pair,) = from_data(dict[str, str], {Marked("a"): Marked("b")}).items()
    assert [(type(text), text) for text in pair] == [(str, "a"), (str, "b")]
