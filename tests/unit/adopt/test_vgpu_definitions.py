import pytest
from unit.adopt.sites import A, B, Cloud, a100, mdev_host, section

from ansible_collections.gpufleet.compute.plugins.module_utils._model.errors import GpuError
from ansible_collections.gpufleet.compute.plugins.module_utils._model.mig import MigInstance
from ansible_collections.gpufleet.compute.plugins.module_utils._model.persistence import BootTask, Part, Persistence


def defined(address, *types, **more):
    functions = [{"mdev_type": f"nvidia-{number}", "index": index} for index, number in enumerate(types)]
    return {"pci_address": address, "virtual_functions": functions, **more}


def sliced():
    instances = [MigInstance(1, "3g.20gb", 4, 4), MigInstance(2, "1g.5gb", 0, 1), MigInstance(3, "1g.5gb", 1, 1)]
    return a100(A, 476, 474, 474, mig=True, instances=instances)


def summary(adoption, host="gpu1"):
    return [(pool["profile"], pool.get("per_card"), pool.get("resource_class")) for pool in adoption.pools[host]]


@pytest.mark.parametrize("address", [A, "41:00.0", " 0000:41:00.0 "])
def test_cards_that_nova_does_not_offer_yet_become_pools_and_keep_their_mdevs(address):
    cloud = Cloud(gpu1=mdev_host([sliced(), a100(B, 472)]))
    mig = defined(address, 476, 474, 474, mig_devices={"3g.20gb": 1, "1g.5gb": 2})
    adoption = cloud.adopt(gpu1=[mig, defined(B, 472)])
    cloud.follow(adoption)
    assert summary(adoption) == [("A100-3-20C", 1, None), ("A100-1-5C", 2, None), ("A100-20C", 1, None)]
    assert (cloud.gpu1.steps, cloud.capacity()) == ([], {"A100_3_20C": 1, "A100_1_5C": 2, "A100_20C": 1})


def test_a_new_host_gets_the_class_that_the_type_has_elsewhere():
    old = a100(A)
    cloud = Cloud(gpu1=mdev_host([old], section(472, old.vfs[:2], "CUSTOM_NVIDIA_472")), gpu2=mdev_host([a100(A)]))
    assert summary(cloud.adopt(gpu2=[defined(A, 472, 472)]), "gpu2") == [("A100-20C", None, "CUSTOM_NVIDIA_472")]


def test_they_restore_the_types_that_nova_overlooks():
    gpu = sliced()
    cloud = Cloud(gpu1=mdev_host([gpu], section(476, gpu.vfs[:1], "CUSTOM_BIG")))
    adoption = cloud.adopt(gpu1=[defined(A, 476, 474, 474)])
    assert summary(adoption) == [("A100-3-20C", 1, "CUSTOM_BIG"), ("A100-1-5C", 2, None)]


def test_nova_wins_over_definitions_that_are_out_of_date():
    gpu = a100(A, 471)
    adoption = Cloud(gpu1=mdev_host([gpu], section(471, gpu.vfs[:4]))).adopt(gpu1=[defined(A, 472, 472)])
    assert summary(adoption) == [("A100-10C", None, "VGPU")]
    assert "The pools follow Nova" in adoption.host_notes["gpu1"][0]


@pytest.mark.parametrize(
    ("definition", "note"),
    [
        ({"pci_address": A, "mig_devices": {"1g.5gb": 7}}, "gives it no virtual_functions"),
        (defined(A, 700), "It shows no vGPU type nvidia-700"),
        (defined(A, 473, 473), "only 1 of A100-40C fit"),
        (defined(B, 471), f"names {B}, which is no GPU here"),
    ],
)
def test_what_cannot_be_converted_is_told(definition, note):
    adoption = Cloud(gpu1=mdev_host([a100(A)])).adopt(gpu1=[definition])
    assert adoption.pools == {"gpu1": []}
    assert note in "\n".join(adoption.host_notes["gpu1"])


@pytest.mark.parametrize(
    ("typed", "message"),
    [
        (defined(A, 471), "vgpu_definitions must be a list of mappings, each with pci_address"),
        ([{"pci_address": A, "virtual_functions": [{"index": 0}]}], "each with mdev_type"),
        ([defined(2460.0, 471)], "[Qq]uot"),
    ],
)
def test_bad_definitions_are_refused(typed, message):
    with pytest.raises(GpuError, match=f"^gpu1: .*{message}"):
        Cloud(gpu1=mdev_host([a100(A)])).adopt(gpu1=typed)


def test_the_roles_units_are_named():
    wants = "/etc/systemd/system/multi-user.target.wants"
    tasks = tuple(BootTask(f"{wants}/{name}.service", (Part.VFS,)) for name in (f"nvidia-sriov-{A}", "ours"))
    host = mdev_host([a100(A)], section(471), changes={"persistence": Persistence(tasks)})
    (note,) = Cloud(gpu1=host).adopt().host_notes["gpu1"]
    assert note.endswith(f": nvidia-sriov-{A}.service.")
