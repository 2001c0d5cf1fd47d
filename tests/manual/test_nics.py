"""docs/guides/companions.md, on a host with four GPUs and four NICs on each NUMA node."""

BUSES = ("1", "2", "3", "4", "9", "a", "b", "c")
CARDS = [
    {"model": "h100-sxm", "address": [f"0000:{bus}1:00.0" for bus in BUSES]},
    {"model": "cx7", "address": [f"0000:{bus}2:00.0" for bus in BUSES]},
]
SITE = {
    "libvirt_version": "10.0.0",
    "qemu_version": "8.2.2",
    "hosts": {"gpu1": {"cards": CARDS}, "ctl1": {"controller": True}},
}


def test_a_guest_gets_a_nic_with_its_gpu(reader, site):
    reader.follow("docs/guides/companions.md#steps")

    guest = site.boot("g1.h100")
    assert sorted("ConnectX" in device.name for device in site.gpus(guest)) == [False, True]
    site.delete(guest)


def test_a_guests_devices_come_from_one_numa_node(reader, site):
    reader.follow("docs/guides/companions.md#keep-a-guests-devices-on-one-numa-node")

    devices = site.gpus(site.boot("g4.h100.b"))
    assert sorted(device.address[5] for device in devices) == sorted(BUSES[4:] * 2)
