import pytest

from ansible_collections.gpufleet.compute.plugins.module_utils._model.cloud import NOVA_PCI_TRAIT
from ansible_collections.gpufleet.compute.plugins.module_utils._model.errors import GpuError

MDEV = "gpu1_pci_0000_01_00_0"


def reported(name, total, resource_class="VGPU", **more):
    return {"name": name, "parent": "gpu1", "state": "reported", "inventories": {resource_class: total}, **more}


def test_check_mode_predicts_a_new_tree_and_a_second_run_changes_nothing(placement, ensure):
    tree = [
        {"name": "root"},
        {
            "name": "card",
            "parent": "root",
            "inventories": {"CUSTOM_A": {"total": 4, "reserved": 1}},
            "traits": ["CUSTOM_T"],
        },
    ]

    predicted = ensure(*tree, resource_classes=["VGPU", "CUSTOM_B"], check_mode=True)
    assert placement.writes == []
    assert ensure(*tree, resource_classes=["VGPU", "CUSTOM_B"]) == predicted

    assert predicted["created"] == ["root", "card"]
    assert predicted["created_resource_classes"] == ["CUSTOM_A", "CUSTOM_B"]
    assert predicted["diff"]["after"]["card"]["inventories"] == {"CUSTOM_A": {"total": 4, "reserved": 1}}
    assert not ensure(*tree, resource_classes=["VGPU", "CUSTOM_B"])["changed"]


def test_what_is_not_named_is_kept_even_when_written_during_the_change(placement, ensure):
    placement.add("card", "gpu1", {"VGPU": {"total": 4}}, ["HW_CPU_X86_AVX", "HW_CPU_X86_SSE"])
    theirs = {"VGPU": {"total": 4, "max_unit": 2, "reserved": 1}, "PGPU": {"total": 1}}
    placement.before("PUT", "/inventories", lambda: placement.put("card", "inventories", theirs))

    ensure({"name": "card", "inventories": {"VGPU": "8"}, "traits": ["CUSTOM_T"], "remove_traits": ["HW_CPU_X86_SSE"]})

    inventories = placement.get("card", "inventories")
    assert [inventories["VGPU"][field] for field in ("total", "max_unit", "reserved")] == [8, 2, 1]
    assert inventories["PGPU"]["total"] == 1
    assert set(placement.get("card", "traits")) == {"CUSTOM_T", "HW_CPU_X86_AVX"}
    assert sum(write.endswith("/inventories") for write in placement.writes) == 2


@pytest.mark.parametrize(
    ("entry", "message"),
    [
        ({"inventories": {"VGPUS": 1}}, "Did you mean VGPU"),
        ({"traits": ["CUSTOM_a-b"]}, "capitals, digits and underscores"),
        ({"inventories": {"VGPU": 0}}, "total of at least 1"),
        ({"inventories": {"VGPU": True}}, "total of at least 1"),
        ({"inventories": {"VGPU": {"total": 1, "reserve": 1}}}, "mapping of total and reserved"),
        ({"inventories": {"VGPU": {"total": 1, "reserved": 2}}}, "Lower reserved"),
        ({"traits": ["CUSTOM_T"], "remove_traits": ["CUSTOM_T"]}, "cannot be in both"),
        ({"parent": "nowhere"}, "parent nowhere does not exist"),
        ({"name": "gpu1", "parent": "fine"}, "cannot be moved"),
    ],
)
def test_bad_input_is_refused_before_any_write(placement, ensure, entry, message):
    with pytest.raises(GpuError, match=message):
        ensure({"name": "fine", "traits": ["CUSTOM_FINE"]}, {"name": "card", **entry})
    assert placement.writes == []


def test_reported_waits_for_nova_and_writes_only_traits(placement, ensure):
    listings = iter([None, None, placement.add_mdev])
    placement.before("GET", "/resource_providers", lambda: (action := next(listings)) and action(), times=3)

    assert ensure(reported(MDEV, 1, traits=["CUSTOM_T"]))["updated"] == [MDEV]

    assert placement.writes == ["PUT /traits/CUSTOM_T", f"PUT /resource_providers/{placement.uuids[MDEV]}/traits"]
    assert not ensure(reported(MDEV, 1, traits=["CUSTOM_T"]))["changed"]


def test_a_timeout_says_what_differs_and_lifts_only_the_fences_of_those_that_arrived(placement, ensure):
    right, wrong, pci = placement.add_mdev(1), placement.add_mdev(2, total=4), placement.add_pci(3)
    ensure(*({"name": name, "state": "fenced"} for name in (right, wrong)))
    wanted = [
        reported(right, 1),
        reported(wrong, 2),
        reported(pci, 1, "PGPU", traits=["CUSTOM_T"]),
        reported("gone", 1),
    ]

    with pytest.raises(GpuError) as failure:
        ensure(*wanted, timeout=0)

    assert f"{wrong} has VGPU=4, expected VGPU=2" in str(failure.value)
    assert f"{pci} has the traits {NOVA_PCI_TRAIT}, expected {NOVA_PCI_TRAIT} and CUSTOM_T" in str(failure.value)
    assert "gone does not exist, expected with VGPU=1" in str(failure.value)
    assert placement.get(pci, "traits") == [NOVA_PCI_TRAIT]
    assert placement.boot(right)
    assert not placement.boot(wrong)


def test_check_mode_waits_for_nothing(placement, ensure):
    result = ensure(reported(MDEV, 1), check_mode=True)

    assert (result["changed"], result["pending"]) == (False, [MDEV])
    assert placement.requests.count("GET /resource_providers") <= 2
