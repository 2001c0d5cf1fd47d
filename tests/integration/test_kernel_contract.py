"""What sysfs does when written to. `make test-vm` runs this class on a real kernel, which is right if they differ."""

import errno
import os
import shlex

import pytest

from gpulab import Site

CARD, NOWHERE = "0000:02:00.0", "0000:7f:00.0"
PCI, MDEVS = "/sys/bus/pci", "/sys/bus/mdev/devices"
TOTAL_VFS = 16
A100_10C, A100_20C = "nvidia-471", "nvidia-472"
UUIDS = [f"c0ffee00-0000-4000-8000-00000000000{digit}" for digit in range(3)]

_OUTCOMES = {"": "ok"} | {os.strerror(number): name for number, name in errno.errorcode.items()}


class Sysfs:
    """Uses nothing but a host's bash and coreutils."""

    def __init__(self, host):
        self.run = host.run

    def write(self, path, value):
        """Returns ok, or the errno's name."""
        complaint = self.run(f"LC_ALL=C; echo {shlex.quote(str(value))} >{path}", check=False).stderr
        return _OUTCOMES[complaint.rpartition(": ")[2].strip()]

    def read(self, path):
        return self.run(f"cat {path}").stdout.strip()

    def names(self, path):
        return self.run(f"ls {path}", check=False).stdout.split()

    def link(self, path):
        return self.run(f"readlink {path}", check=False).stdout.strip().rpartition("/")[2] or None

    def driver(self, address=CARD):
        return self.link(at(address, "driver"))

    def vf(self, index):
        return self.link(at(CARD, f"virtfn{index}"))

    def bind(self, driver, address=CARD):
        return self.write(f"{PCI}/drivers/{driver}/bind", address)

    def unbind(self, driver, address=CARD):
        return self.write(f"{PCI}/drivers/{driver}/unbind", address)

    def override(self, driver, address=CARD):
        return self.write(at(address, "driver_override"), driver)

    def move(self, driver, address=CARD):
        self.override(driver, address)
        self.write(at(address, "driver/unbind"), address)
        return self.bind(driver, address)

    def set_vfs(self, count):
        return self.write(at(CARD, "sriov_numvfs"), count)

    def create(self, parent, kind, uuid):
        return self.write(at(parent, f"mdev_supported_types/{kind}/create"), uuid)

    def room(self, parent, kind):
        return int(self.read(at(parent, f"mdev_supported_types/{kind}/available_instances")))

    def mdevs(self):
        return [uuid for uuid in self.names(MDEVS) if uuid in UUIDS]


def at(address, name):
    return f"{PCI}/devices/{address}/{name}"


@pytest.fixture(scope="module")
def machine(tmp_path_factory):
    hosts = {"gpu1": {"cards": [{"model": "a100", "address": CARD}]}}
    with Site.up({"cloud": False, "hosts": hosts}, tmp_path_factory.mktemp("site")) as site:
        yield site.host("gpu1")


class TestKernelContract:
    @pytest.fixture
    def sys(self, machine):
        """Each test finds the card on its own driver, without VFs."""
        machine.run("modprobe vfio-pci && modprobe pci-pf-stub")
        sys = Sysfs(machine)
        yield sys
        assert (sys.move("pci-pf-stub"), sys.set_vfs(0), sys.move("nvidia"), sys.override("")) == ("ok",) * 4

    @pytest.fixture
    def vfs(self, sys):
        """Three, made as sriov-manage makes them."""
        assert (sys.move("pci-pf-stub"), sys.set_vfs(3), sys.move("nvidia"), sys.override("")) == ("ok",) * 4
        return [sys.vf(index) for index in range(3)]

    def test_an_override_neither_unbinds_nor_needs_a_driver(self, sys):
        assert sys.read(at(CARD, "driver_override")) == "(null)"
        assert sys.override("absent") == "ok"
        assert (sys.read(at(CARD, "driver_override")), sys.driver()) == ("absent", "nvidia")
        assert sys.override("") == "ok"
        assert sys.read(at(CARD, "driver_override")) == "(null)"

    def test_bind_needs_a_free_device_that_matches(self, sys):
        assert sys.bind("nvidia") == "EBUSY"
        assert sys.bind("nvidia", NOWHERE) == "ENODEV"
        assert sys.unbind("vfio-pci") == "ENODEV"
        assert sys.unbind("nvidia") == "ok"
        assert sys.unbind("nvidia") == "ENODEV"
        assert sys.bind("vfio-pci") == "ENODEV"
        assert sys.override("vfio-pci") == "ok"
        assert sys.bind("nvidia") == "ENODEV"
        assert (sys.bind("vfio-pci"), sys.driver()) == ("ok", "vfio-pci")

    def test_a_probe_succeeds_even_if_nothing_binds(self, sys):
        probe = f"{PCI}/drivers_probe"
        assert (sys.override("absent"), sys.unbind("nvidia")) == ("ok", "ok")
        assert (sys.write(probe, CARD), sys.driver()) == ("ok", None)
        assert sys.override("") == "ok"
        assert (sys.write(probe, CARD), sys.driver()) == ("ok", "nvidia")
        assert sys.write(probe, CARD) == "ok"
        assert sys.write(probe, NOWHERE) == "ENODEV"

    def test_a_group_has_a_node_only_while_vfio_has_its_device(self, sys):
        group = sys.link(at(CARD, "iommu_group"))
        assert group not in sys.names("/dev/vfio")
        assert sys.move("vfio-pci") == "ok"
        assert group in sys.names("/dev/vfio")
        assert sys.unbind("vfio-pci") == "ok"
        assert group not in sys.names("/dev/vfio")

    def test_vfio_refuses_a_card_with_vfs_but_takes_a_vf(self, sys, vfs):
        assert sys.move("vfio-pci", vfs[0]) == "ok"
        assert (sys.move("vfio-pci"), sys.driver()) == ("EBUSY", None)

    @pytest.mark.parametrize("driver", ["nvidia", "vfio-pci", "absent"])
    def test_the_vf_count_is_checked_before_the_driver_is(self, sys, driver):
        sys.move(driver)
        expected = {"two": "EINVAL", "": "EINVAL", -1: "EINVAL", TOTAL_VFS + 1: "ERANGE", 0: "ok", 2: "ENOENT"}
        assert {count: sys.set_vfs(count) for count in expected} == expected

    def test_the_vf_count_changes_only_through_zero(self, sys):
        assert sys.move("pci-pf-stub") == "ok"
        assert [sys.set_vfs(count) for count in (2, 2, 1, 0, "0x1")] == ["ok", "ok", "EBUSY", "ok", "ok"]
        assert (sys.read(at(CARD, "sriov_numvfs")), sys.vf(1)) == ("1", None)

    def test_a_vf_has_its_own_group_and_no_ids_in_config(self, sys, vfs):
        assert sys.link(at(vfs[0], "physfn")) == CARD
        assert len({sys.link(at(address, "iommu_group")) for address in (CARD, *vfs)}) == 4
        assert "sriov_numvfs" not in sys.names(at(vfs[0], ""))
        config = bytes.fromhex(sys.run(f"od -An -v -N16 -tx1 {at(vfs[0], 'config')}").stdout)
        assert config.startswith(b"\xff" * 4)
        assert set(config) != {0xFF}

    def test_an_mdev_needs_a_new_and_whole_uuid(self, sys, vfs):
        assert sys.create(vfs[0], A100_10C, UUIDS[0][:-2]) == "EINVAL"
        assert sys.create(vfs[0], A100_10C, UUIDS[0].replace("c", "x")) == "EINVAL"
        assert sys.create(vfs[0], "nvidia-1", UUIDS[0]) == "ENOENT"
        assert sys.create(vfs[0], A100_10C, UUIDS[0].upper()) == "ok"
        assert sys.create(vfs[1], A100_10C, UUIDS[0]) == "EEXIST"
        assert sys.mdevs() == [UUIDS[0]]

    def test_an_mdev_is_linked_to_its_parent_type_and_group(self, sys, vfs):
        assert sys.create(vfs[0], A100_10C, UUIDS[0]) == "ok"
        assert sys.run(f"readlink {MDEVS}/{UUIDS[0]}").stdout.endswith(f"/{vfs[0]}/{UUIDS[0]}\n")
        assert sys.link(f"{MDEVS}/{UUIDS[0]}/mdev_type") == A100_10C
        assert sys.names(at(vfs[0], f"mdev_supported_types/{A100_10C}/devices")) == [UUIDS[0]]
        assert sys.link(f"{MDEVS}/{UUIDS[0]}/iommu_group") in sys.names("/dev/vfio")
        assert set(vfs) <= set(sys.names("/sys/class/mdev_bus"))

    def test_the_drivers_refusal_reaches_the_writer_and_leaves_nothing(self, sys, vfs):
        """The rules of capacity and EIO are imitated on both sides. What follows from them is the kernel's."""
        assert sys.create(vfs[0], A100_20C, UUIDS[0]) == "ok"
        assert (sys.room(vfs[0], A100_20C), sys.room(vfs[1], A100_20C), sys.room(vfs[1], A100_10C)) == (0, 1, 0)
        assert sys.create(vfs[1], A100_10C, UUIDS[1]) == "EIO"
        assert sys.create(vfs[1], A100_20C, UUIDS[1]) == "ok"
        assert sys.create(vfs[2], A100_20C, UUIDS[2]) == "EIO"
        assert sys.mdevs() == UUIDS[:2]

    def test_remove_takes_any_number_but_zero(self, sys, vfs):
        remove = f"{MDEVS}/{UUIDS[0]}/remove"
        assert sys.create(vfs[0], A100_10C, UUIDS[0]) == "ok"
        assert (sys.write(remove, "yes"), sys.write(remove, 0), sys.mdevs()) == ("EINVAL", "ok", [UUIDS[0]])
        assert (sys.write(remove, "0x2"), sys.mdevs()) == ("ok", [])
        assert sys.write(remove, 1) == "ENOENT"

    def test_mdevs_go_unasked_with_their_parents_driver_or_their_vf(self, sys, vfs):
        assert [sys.create(vfs[index], A100_10C, UUIDS[index]) for index in (0, 1)] == ["ok", "ok"]
        assert (sys.unbind("nvidia", vfs[0]), sys.mdevs()) == ("ok", [UUIDS[1]])
        assert "mdev_supported_types" not in sys.names(at(vfs[0], ""))
        assert (sys.move("pci-pf-stub"), sys.set_vfs(0), sys.mdevs()) == ("ok", "ok", [])
        assert not set(vfs) & set(sys.names(f"{PCI}/devices"))

    def test_an_attribute_is_neither_made_nor_forced(self, sys):
        assert sys.write(at(CARD, "no_such_attribute"), 1) == "EACCES"
        assert sys.write(at(CARD, "vendor"), 1) == "EACCES"
