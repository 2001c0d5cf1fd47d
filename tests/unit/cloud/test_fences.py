import uuid

import pytest

from ansible_collections.gpufleet.compute.plugins.module_utils._cloud.placement import read_providers
from ansible_collections.gpufleet.compute.plugins.module_utils._model.cloud import NOVA_PCI_TRAIT, ONE_TIME_USE_TRAIT
from ansible_collections.gpufleet.compute.plugins.module_utils._model.errors import GpuError

both_kinds = pytest.mark.parametrize("kind", ["add_mdev", "add_pci"])


def state(wanted, *names):
    return [{"name": name, "state": wanted} for name in names]


def is_fenced(cloud, name):
    return read_providers(cloud.placement, names=[name])[0].fenced


@both_kinds
def test_a_fence_stops_boots_until_it_is_lifted(placement, cloud, ensure, kind):
    gpu = getattr(placement, kind)(total=4)

    assert ensure(*state("fenced", gpu, "missing"), check_mode=True)["fenced"] == [gpu]
    assert placement.writes == []
    assert ensure(*state("fenced", gpu, "missing"))["fenced"] == [gpu]
    assert is_fenced(cloud, gpu)
    assert not placement.boot(gpu)
    assert not ensure(*state("fenced", gpu))["changed"]

    assert ensure(*state("unfenced", gpu))["unfenced"] == [gpu]
    assert not is_fenced(cloud, gpu)
    assert not ensure(*state("unfenced", gpu))["changed"]
    assert placement.boot(gpu)


def test_a_pci_fence_holds_no_allocation_and_gives_back_what_it_found(placement, ensure):
    gpu, aggregate = placement.add_pci(total=4, reserved=1), str(uuid.uuid4())
    placement.put(gpu, "aggregates", [aggregate])
    before = placement.get(gpu, "inventories")

    ensure(*state("fenced", gpu))
    assert placement.get(gpu, "allocations") == {}
    ensure(*state("unfenced", gpu))

    assert placement.get(gpu, "inventories") == before
    assert placement.get(gpu, "aggregates") == [aggregate]


def test_a_device_that_awaits_cleaning_stays_reserved(placement, cloud, ensure):
    gpu = placement.add_pci(reserved=1)

    assert not ensure(*state("fenced", gpu), *state("unfenced", gpu))["changed"]
    assert not is_fenced(cloud, gpu)
    assert not placement.boot(gpu)


def test_a_mark_that_outlived_its_fence_does_not_release_a_one_time_use_card(placement, ensure):
    gpu = placement.add_pci()
    placement.put(gpu, "traits", [NOVA_PCI_TRAIT, ONE_TIME_USE_TRAIT])
    ensure(*state("fenced", gpu))
    placement.put(gpu, "inventories", {"PGPU": {"total": 1}})
    placement.boot(gpu)
    placement.put(gpu, "inventories", {"PGPU": {"total": 1, "reserved": 1}})

    ensure(*state("unfenced", gpu))

    assert placement.get(gpu, "inventories")["PGPU"]["reserved"] == 1
    assert placement.get(gpu, "aggregates") == []


def test_an_mdev_fence_covers_what_nova_will_unreserve_and_grows_with_the_total(placement, ensure):
    gpu = placement.add_mdev(total=2, reserved=1)
    ensure(*state("fenced", gpu))
    assert placement.get(gpu, "usages") == {"VGPU": 2}

    placement.put(gpu, "inventories", {"VGPU": {"total": 4}})
    assert ensure(*state("fenced", gpu))["changed"]
    assert placement.get(gpu, "usages") == {"VGPU": 4}


@pytest.mark.parametrize("wanted", ["fenced", "absent"])
def test_one_provider_in_use_refuses_all_before_any_write(placement, ensure, wanted):
    idle, busy = placement.add_mdev(1), placement.add_mdev(2, total=4)
    server = placement.boot(busy)

    with pytest.raises(GpuError, match=f"{busy} is in use by consumer {server}"):
        ensure(*state(wanted, idle, busy), traits=["CUSTOM_NEW"])
    assert placement.writes == []


@pytest.mark.parametrize(("kind", "write"), [("add_mdev", ""), ("add_pci", "/aggregates"), ("add_pci", "/inventories")])
def test_a_boot_that_races_the_fence_wins(placement, ensure, kind, write):
    gpu, servers = getattr(placement, kind)(total=2), []
    placement.before("PUT", write, lambda: servers.append(placement.boot(gpu)))

    with pytest.raises(GpuError, match="is in use by"):
        ensure(*state("fenced", gpu))

    assert list(placement.get(gpu, "allocations")) == servers
    assert placement.get(gpu, "aggregates") == []
    assert placement.boot(gpu)


def test_a_failure_midway_lifts_only_the_fences_of_this_call(placement, cloud, ensure):
    old, new, raced = placement.add_mdev(1), placement.add_mdev(2), placement.add_pci(3)
    ensure(*state("fenced", old))
    placement.before("PUT", "/aggregates", lambda: placement.boot(raced))

    with pytest.raises(GpuError, match=f"{raced} is in use"):
        ensure(*state("fenced", old, new, raced))

    assert [is_fenced(cloud, name) for name in (old, new, raced)] == [True, False, False]


def test_a_fence_that_cannot_be_lifted_again_is_named(placement, ensure):
    first, second = placement.add_mdev(1), placement.add_mdev(2, total=4, max_unit=1)
    placement.before("DELETE", "", status="500 Internal Server Error")

    with pytest.raises(GpuError, match=rf"Raise max_unit\. {first} may still be fenced"):
        ensure(*state("fenced", first, second))


@both_kinds
def test_no_boot_fits_between_the_fence_and_the_delete(placement, ensure, kind):
    gpu, boots = getattr(placement, kind)(), []
    ensure(*state("fenced", gpu))
    placement.before("", "", lambda: gpu in placement.names() and boots.append(placement.boot(gpu)), times=100)

    assert ensure(*state("absent", gpu))["deleted"] == [gpu]

    assert set(boots) == {None}
    assert placement.names() == {"gpu1"}
    assert not ensure(*state("absent", gpu))["changed"]


def test_a_boot_that_races_the_delete_wins(placement, ensure):
    gpu = placement.add_mdev(total=2)
    placement.before("PUT", "/inventories", lambda: placement.boot(gpu))

    with pytest.raises(GpuError, match=f"Cannot delete: {gpu} is in use"):
        ensure(*state("absent", gpu))
    assert placement.boot(gpu)


def test_roots_and_parents_are_never_deleted(placement, ensure):
    parent = placement.add_mdev()
    placement.add("grandchild", parent, {})

    with pytest.raises(GpuError, match="gpu1 is a root provider"):
        ensure(*state("absent", "gpu1"))
    with pytest.raises(GpuError, match="has child providers"):
        ensure(*state("absent", parent))
    assert placement.writes == []
