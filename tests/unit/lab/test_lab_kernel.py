import uuid

import pytest

from gpulab import LabError
from gpulab.address import Address

TITAN, AUDIO, T4, A100, NIC = "0000:04:00.0", "0000:04:00.1", "0000:3b:00.0", "0000:41:00.0", "0000:5e:00.0"
CARDS = [
    {"model": "titan-x", "address": TITAN},
    {"model": "t4", "address": T4},
    {"model": "a100", "address": A100, "vfs": True},
    {"model": "nic", "address": NIC},
]
PCI = "/sys/bus/pci"


@pytest.fixture
def bench(make_bench):
    return make_bench(CARDS)


def test_binding_follows_the_kernels_rules(bench):
    assert "vfio-pci" not in bench.node(f"{PCI}/drivers")
    bench.call("load_module", name="vfio_pci")
    bind = f"{PCI}/drivers/vfio-pci/bind"

    assert bench.write(bind, TITAN) == "ENODEV"
    assert bench.write(f"{TITAN}/driver_override", "vfio-pci") == "ok"
    assert bench.driver(TITAN) == "nouveau"
    assert bench.write(bind, TITAN) == "EBUSY"
    assert bench.write(f"{PCI}/drivers/vfio-pci/unbind", TITAN) == "ENODEV"
    assert bench.write(f"{TITAN}/driver/unbind", TITAN) == "ok"
    assert bench.write(bind, TITAN) == "ok"
    assert bench.driver(TITAN) == "vfio-pci"
    assert bench.write(f"{TITAN}/driver_override", "") == "ok"
    assert bench.read(f"{TITAN}/driver_override") == "(null)"


def test_a_probe_succeeds_without_binding_until_the_module_is_loaded(bench):
    bench.write(f"{TITAN}/driver_override", "vfio-pci")
    bench.write(f"{TITAN}/driver/unbind", TITAN)

    assert bench.write(f"{PCI}/drivers_probe", TITAN) == "ok"
    assert bench.driver(TITAN) is None
    assert bench.write(f"{PCI}/drivers_probe", "0000:99:00.0") == "ENODEV"
    bench.call("load_module", name="vfio_pci")
    assert bench.driver(TITAN) == "vfio-pci"


@pytest.mark.parametrize(
    ("address", "iommu", "error"), [(A100, True, "EBUSY"), ("0000:00:01.0", True, "EINVAL"), (TITAN, False, "EINVAL")]
)
def test_vfio_refuses_a_pf_with_vfs_a_bridge_and_a_device_without_a_group(make_bench, address, iommu, error):
    bench = make_bench(CARDS, iommu=iommu)
    bench.call("load_module", name="vfio_pci")
    bench.write(f"{address}/driver_override", "vfio-pci")
    bench.write(f"{address}/driver/unbind", address)

    assert bench.write(f"{PCI}/drivers/vfio-pci/bind", address) == error


def test_sriov_numvfs_checks_in_the_kernels_order(bench):
    outcomes = [bench.write(f"{NIC}/sriov_numvfs", value) for value in ("many", 9, 0, 4, 4, 2)]

    assert outcomes == ["EINVAL", "ERANGE", "ok", "ok", "ok", "EBUSY"]
    assert bench.resolve(f"{NIC}/virtfn3").endswith("/0000:5e:00.5")
    assert bench.resolve("0000:5e:00.5/physfn") == bench.resolve(NIC)
    assert bench.write(f"{A100}/sriov_numvfs", 0) == "ENOENT"


def test_the_first_mdev_on_a_pf_fixes_the_framebuffer_size(bench):
    name = str(uuid.uuid4())

    assert [bench.create(T4, 232, each) for each in ("nonsense", name, name)] == ["EINVAL", "ok", "EEXIST"]
    assert [bench.available(T4, number) for number in (232, 319, 233)] == [3, 3, 0]
    assert bench.create(T4, 233) == "EIO"
    assert bench.write(f"{T4}/{name}/remove", 0) == "ok"
    assert bench.available(T4, 233) == 0
    assert bench.write(f"{T4}/{name}/remove", 1) == "ok"
    assert bench.available(T4, 233) == 2


def test_vfs_share_their_cards_capacity(bench):
    vfs = [str(Address.parse(A100).plus(4 + index)) for index in range(16)]

    assert "mdev_supported_types" not in bench.node(A100)
    assert sum(bench.available(vf, 471) for vf in vfs) == 16
    assert bench.available(vfs[0], 475) == 0
    assert [bench.create(vfs[index], 471) for index in (0, 0, 1, 2, 3, 4)] == ["ok", "EIO", "ok", "ok", "ok", "EIO"]
    assert sum(bench.available(vf, 471) for vf in vfs) == 0


def test_only_config_shows_a_dead_card(bench):
    assert bench.node("0000:41:00.4/config").content[:6] == b"\xff\xff\xff\xff\x04\x00"
    bench.call("set_dead", address=TITAN, dead=True)

    assert set(bench.node(f"{TITAN}/config").content) == {0xFF}
    assert bench.read(f"{TITAN}/vendor") == "0x10de"


def test_a_managed_device_leaves_its_driver_only_while_the_domain_runs(bench):
    bench.start("guest", TITAN, AUDIO)
    assert (bench.driver(TITAN), bench.driver(AUDIO)) == ("vfio-pci", "vfio-pci")

    bench.call("stop_domain", name="guest")
    assert (bench.driver(TITAN), bench.driver(AUDIO)) == ("nouveau", "snd_hda_intel")


def test_a_domain_does_not_start_on_an_unusable_device(bench):
    with pytest.raises(LabError, match="is not viable"):
        bench.start("guest", TITAN)
    assert bench.driver(TITAN) == "nouveau"
    with pytest.raises(LabError, match="failed to open /dev/vfio"):
        bench.start("guest", T4, managed="no")
    with pytest.raises(LabError, match="not found"):
        bench.start("guest", str(uuid.uuid4()))
    bench.start("first", T4)
    with pytest.raises(LabError, match="in use by driver QEMU, domain first"):
        bench.start("guest", T4)
    bench.call("set_dead", address=TITAN, dead=True)
    with pytest.raises(LabError, match="Unknown PCI header type '127'"):
        bench.start("guest", TITAN, AUDIO)
    bench.call("remove_card", address=TITAN)
    with pytest.raises(LabError, match="not found"):
        bench.start("guest", TITAN)


def test_a_stranger_spoils_a_group(make_bench):
    bench = make_bench([{"model": "t4", "address": T4}, {"model": "nic", "address": NIC, "iommu_group_of": T4}])

    assert set(bench.node(f"{T4}/iommu_group/devices")) == {T4, NIC}
    with pytest.raises(LabError, match="is not viable"):
        bench.start("guest", T4)


def test_unbinding_a_pf_takes_the_vgpu_from_its_guest(bench):
    name = str(uuid.uuid4())
    bench.create("0000:41:00.4", 471, name)
    bench.start("guest", name)

    assert bench.write(f"{A100}/driver/unbind", A100) == "ok"
    assert bench.call("losses") == [{"holder": "guest", "device": name, "cause": "unbind"}]
    assert [(domain["running"], domain["gpus"]) for domain in bench.call("domains")] == [(True, [])]


def test_spoiled_writes_have_no_effect_and_are_journalled(bench):
    for effect in ("ENOMEM", "ignored"):
        bench.call("set_fault", pattern=f"*/{NIC}/sriov_numvfs", effect=effect)
        bench.write(f"{NIC}/sriov_numvfs", 2)
    assert bench.read(f"{NIC}/sriov_numvfs") == "0"
    bench.call("clear_faults")
    bench.write(f"{NIC}/sriov_numvfs", 2)

    assert [entry["outcome"] for entry in bench.call("journal")] == ["ENOMEM", "ignored", "ok"]
    assert bench.read(f"{NIC}/sriov_numvfs") == "2"
