"""docs/guides/hosts.md, on a host that has neither its IOMMU on nor NVIDIA's driver."""

from integration import driver_packages
from manual.pages import blocks_of

VERSION = "550.90.05"
CARDS = [
    {"model": "titan-x", "address": ["0000:04:00.0", "0000:05:00.0"]},
    {"model": "a100", "address": "0000:41:00.0"},
]
SITE = {"hosts": {"gpu1": {"cards": CARDS, "iommu": False, "vgpu_driver": False}, "ctl1": {"controller": True}}}


def test_a_bare_host_gets_its_iommu_and_its_driver_with_one_reboot(reader, site, tmp_path):
    gpu1 = site.host("gpu1")
    gpu1.run(driver_packages.WITHOUT_MIRRORS)
    driver_packages.archive(reader.home, VERSION, driver_packages.run(tmp_path, VERSION))
    reader.save("group_vars/all/pools.yml", blocks_of("README.md#on-your-cloud")[0].text)

    reader.follow("docs/guides/hosts.md#steps")

    assert (gpu1.reboots(), gpu1.read("/sys/module/nvidia/version").strip()) == (1, VERSION)
    assert [each["bootable"] for each in reader.report()["flavors"]] == [4, 1]


def test_the_unit_restores_a_lost_vgpu(reader, site):
    gpu1 = site.host("gpu1")
    before = gpu1.run("ls /sys/bus/mdev/devices").stdout.split()
    gpu1.write(f"/sys/bus/mdev/devices/{before[0]}/remove", "1")

    reader.follow("docs/guides/hosts.md#when-a-card-is-missing-after-a-boot")

    assert gpu1.run("ls /sys/bus/mdev/devices").stdout.split() == before
