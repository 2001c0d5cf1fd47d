import dataclasses

import pytest

from ansible_collections.gpufleet.compute.plugins.module_utils._cloud import placement as reader
from ansible_collections.gpufleet.compute.plugins.module_utils._model.cloud import Inventory
from ansible_collections.gpufleet.compute.plugins.module_utils._model.errors import GpuError


def ask_each(placement):
    def ask(name):
        used = placement.get(name, "usages")
        inventories = placement.get(name, "inventories")
        allocations = placement.get(name, "allocations") if "_" in name else {}
        return (
            {key: Inventory(entry["total"], entry["reserved"], used[key]) for key, entry in inventories.items()},
            tuple(sorted(placement.get(name, "traits"))),
            {consumer: entry["resources"] for consumer, entry in allocations.items()},
        )

    return {name: ask(name) for name in placement.uuids}


def test_every_way_of_reading_in_bulk_agrees_with_asking_each_provider(placement, cloud, monkeypatch):
    placement.add_mdev(1)
    placement.boot(placement.add_mdev(2))
    placement.add_mdev(3, reserved=1)
    placement.boot(placement.add_mdev(4, total=4, reserved=1), VGPU=2)
    placement.add_pci(5, total=4, reserved=3)
    placement.add("gpu1_empty", "gpu1", {})
    placement.boot(placement.add_host("no-memory"), MEMORY_MB=60)
    placement.boot(placement.add_mdev(host="no-memory"))
    placement.boot(placement.add_host("full"), MEMORY_MB=60, VCPU=8)
    placement.boot(placement.add_pci(host="full"))
    placement.add_mdev(host=placement.add_host("past-the-limit"))
    expected = ask_each(placement)

    def read(version=(1, 31)):
        providers = reader.read_providers(dataclasses.replace(cloud.placement, version=version))
        return {p.name: (p.inventories, p.traits, p.allocations) for p in providers}

    assert read() == expected
    assert read((1, 28)) == expected
    assert read((1, 30)) == expected
    monkeypatch.setattr(reader, "_FEW_TREES", 0)
    assert read() == expected
    placement.config.set_override("max_allocation_candidates", 1, "placement")
    try:
        assert read() == expected
    finally:
        placement.config.clear_override("max_allocation_candidates", "placement")


def test_idle_vfs_cost_no_request_and_used_ones_cost_one(placement, cloud):
    vfs = [placement.add_mdev(bus) for bus in range(4)]
    placement.boot(vfs[0])

    reader.read_providers(cloud.placement)

    about_vfs = [request for request in placement.requests if any(placement.uuids[vf] in request for vf in vfs)]
    assert about_vfs == [f"GET /resource_providers/{placement.uuids[vfs[0]]}/allocations"]


def test_trees_and_names_select(placement, cloud):
    first, second = placement.add_mdev(), placement.add_mdev(host=placement.add_host("gpu2"))

    def names(**selection):
        return [provider.name for provider in reader.read_providers(cloud.placement, **selection)]

    assert names(trees=["gpu2"]) == names(trees=[placement.uuids["gpu2"]]) == ["gpu2", second]
    assert names(names=[first, "missing"]) == [first]
    assert names(trees=[]) == []
    with pytest.raises(GpuError, match=r"no root provider gpu22\. Did you mean gpu2\?"):
        names(trees=["gpu22"])


def test_a_provider_deleted_during_the_read_is_left_out(placement, cloud):
    path = f"/resource_providers/{placement.uuids[placement.add_pci()]}"
    placement.before("GET", f"{path}/inventories", lambda: placement.call("DELETE", path))

    assert [provider.name for provider in reader.read_providers(cloud.placement)] == ["gpu1"]
