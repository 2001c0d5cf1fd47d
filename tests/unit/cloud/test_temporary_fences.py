"""A run must find the fences that a killed run left, and tell them from those that are meant to last."""

import pytest

from ansible_collections.gpufleet.compute.plugins.module_utils._model.errors import GpuError


@pytest.fixture
def put(ensure):
    return lambda name, state, temporary: ensure({"name": name, "state": state}, temporary=temporary)


@pytest.mark.parametrize(
    ("fences", "is_lifted"),
    [([True], True), ([True, True], True), ([False], False), ([True, False], False), ([False, True], False)],
)
def test_only_a_fence_that_nobody_wants_to_last_is_cleared_up(placement, put, fences, is_lifted):
    name = placement.add_mdev()
    for temporary in fences:
        put(name, "fenced", temporary)
    assert placement.boot(name) is None

    assert put(name, "unfenced", True)["changed"] is is_lifted
    assert (placement.boot(name) is not None) is is_lifted


def test_a_lasting_fence_that_has_to_grow_still_lasts(placement, put):
    name = placement.add_mdev()
    put(name, "fenced", False)
    placement.put(name, "inventories", {"VGPU": {"total": 2, "max_unit": 2}})

    assert put(name, "fenced", True)["changed"]
    assert not put(name, "unfenced", True)["changed"]


def test_a_plain_lift_ends_a_temporary_fence_too(placement, put):
    name = placement.add_mdev()
    put(name, "fenced", True)
    put(name, "unfenced", False)
    assert placement.boot(name)


def test_a_pci_provider_takes_none(placement, put):
    name = placement.add_pci()
    with pytest.raises(GpuError, match="cannot be temporary"):
        put(name, "fenced", True)
    assert placement.boot(name)
