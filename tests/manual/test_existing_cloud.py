"""The guides for a cloud that had GPUs before it had this collection."""

import shutil

import pytest
from manual.reader import Reader

from gpulab import Site

UNITS = "/etc/systemd/system"
VFS = [f"0000:41:00.{function}" for function in (4, 5, 6, 7)]
A_UNIT = "[Service]\nType=oneshot\nExecStart={}\n[Install]\nWantedBy=multi-user.target\n"
# As stackhpc.linux.vgpu leaves a host.
ITS_UNITS = {
    "nvidia-sriov-0000:41:00.0.service": A_UNIT.format("/usr/lib/nvidia/sriov-manage -e 0000:41:00.0"),
    "nvidia-mdev@.service": A_UNIT.format("/usr/sbin/mdevctl start --uuid %i"),
    "nvidia-mig-manager.service": A_UNIT.format("/bin/true"),
}
GPU1 = {
    "cards": [
        {"model": "a100", "address": "0000:41:00.0", "vfs": True, "mdevs": ["A100-10C"] * 4},
        {"model": "a100", "address": "0000:c1:00.0"},
    ],
    "nova_conf": "[devices]\nenabled_mdev_types = nvidia-471\n"
    f"[mdev_nvidia-471]\ndevice_addresses = {','.join(VFS)}\nmdev_class = CUSTOM_A100_10C\n",
    "files": {f"{UNITS}/{name}": text for name, text in ITS_UNITS.items()},
}
SITE = {"hosts": {"gpu1": GPU1, "ctl1": {"controller": True}}}


@pytest.fixture(scope="module")
def guest(site):
    flavor = site.cloud.compute.create_flavor(name="g1.a100-10c", vcpus=8, ram=32768, disk=40)
    site.cloud.compute.create_flavor_extra_specs(flavor, {"resources:CUSTOM_A100_10C": "1"})
    site.host("gpu1").run("systemctl enable nvidia-sriov-0000:41:00.0.service nvidia-mig-manager.service")
    site.host("gpu1").run(f"ln -s ../nvidia-mdev@.service {UNITS}/multi-user.target.wants/nvidia-mdev@1.service")
    return site.boot("g1.a100-10c", name="train")


def test_the_cloud_is_adopted_under_its_guest(reader, site, guest):
    before = site.gpus(guest)

    reader.follow("docs/guides/adopt.md#steps")

    assert site.gpus(guest) == before
    assert [(each["used"], each["free"]) for each in reader.report()["pools"] if each["used"]] == [(1, 3)]


def test_the_units_of_the_former_role_are_retired(reader, site, guest):
    reader.follow("docs/guides/adopt.md#if-you-come-from-stackhpclinuxvgpu")

    assert site.host("gpu1").run(f"find {UNITS} -name 'nvidia-sriov*' -o -name 'nvidia-mdev*'").stdout == ""
    assert site.host("gpu1").run("systemctl is-enabled nvidia-mig-manager", check=False).stdout == "disabled\n"


def test_a_change_is_rehearsed_and_the_cloud_stays_as_it_is(reader, site, guest, tmp_path):
    at_the_lab = Reader(tmp_path)
    at_the_lab.folder.mkdir()
    at_the_lab.misquoted = reader.misquoted
    shutil.copy(reader.folder / "gpu-report/snapshot.json", at_the_lab.folder)
    site.host("gpu1").forget_writes()

    try:
        at_the_lab.follow("docs/guides/rehearse.md#steps", until="gpulab down")
        replica = Site(at_the_lab.folder / ".lab")
        held = {each.name: [gpu.name for gpu in replica.gpus(each)] for each in replica.servers()}
        at_the_lab.follow("docs/guides/rehearse.md#steps")
    finally:
        if (at_the_lab.folder / ".lab").exists():
            Site(at_the_lab.folder / ".lab").down()

    assert held == {"train": ["GRID A100-10C"], "trial": ["GRID A100-20C"]}
    assert site.host("gpu1").writes() == []
