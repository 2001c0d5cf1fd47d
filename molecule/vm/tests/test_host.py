"""One host's life after `provision`: a guest, a reboot, and a card that dies. The tests run in order."""

import uuid
from pathlib import PurePath

import pytest
import yaml

from gpulab import wait_for
from gpulab.vm.domain import Domain
from gpulab.vm.hardware import A100, RAGE, RAGE_AUDIO, RAGE_PORT, SPARE_A100

DEVICES = "/sys/bus/pci/devices"
UNIT = "gpufleet-restore.service"
A100_ID, RAGE_ID, AUDIO_ID = "10de:20f1", "1002:5046", "8086:293e"


def mdevs(machine):
    """{uuid: (parent, type)}"""
    types = map(PurePath, machine.run("realpath /sys/bus/mdev/devices/*/mdev_type").stdout.split())
    names = machine.run("echo /sys/bus/mdev/devices/*").stdout.split()
    return {PurePath(name).name: (kind.parts[-3], kind.name) for name, kind in zip(names, types, strict=True)}


def drivers(machine, *addresses):
    links = machine.run(["readlink", *(f"{DEVICES}/{address}/driver" for address in addresses)]).stdout
    return [PurePath(link).name for link in links.split()]


def moment(machine, unit, event):
    return int(machine.run(["systemctl", "show", "--value", f"--property={event}TimestampMonotonic", unit]).stdout)


@pytest.fixture(scope="module")
def guest(machine, twin):
    """A real domain for a server that real Nova knows."""
    server = twin.boot("both")
    assert server.status == "ACTIVE", server.fault
    yield Domain(machine, server.id, functions=[RAGE, RAGE_AUDIO], mdevs=[min(mdevs(machine))])
    twin.delete(server)


@pytest.fixture(scope="module")
def nova_files(machine):
    """The settings that `provision` rendered, put where nova-compute would read them."""
    machine.run("cat >/root/nova.conf", stdin=(machine.folder.report / "nova/gpu1.conf").read_text())
    return {"gpu_nova_config_files": ["/root/nova.conf"], "gpu_nova_version": "34.0.0"}


def test_one_reboot_turned_the_iommu_on(machine):
    command_lines = machine.run("journalctl -q -o cat _TRANSPORT=kernel --grep '^Kernel command line'").stdout
    first, second = (set(line.split()) for line in command_lines.splitlines())
    assert "intel_iommu=off" in first - second
    assert {"intel_iommu=on", "iommu=pt", "console=ttyS0", "mitigations=off"} <= second
    assert machine.testinfra.file("/sys/class/iommu/dmar0").exists


def test_the_cards_are_laid_out(machine):
    host = machine.testinfra
    assert drivers(machine, RAGE, RAGE_AUDIO, A100) == ["vfio-pci", "vfio-pci", "nvidia"]
    assert [int(host.file(f"{DEVICES}/{card}/sriov_numvfs").content) for card in (A100, SPARE_A100)] == [16, 0]
    assert sorted(mdevs(machine).values()) == [("0000:01:00.1", "nvidia-471"), ("0000:01:00.2", "nvidia-471")]
    assert host.service(UNIT).is_enabled


def test_a_guest_sees_its_devices(guest):
    assert {A100_ID, RAGE_ID, AUDIO_ID} <= set(guest.start())


def test_verify_agrees(machine, twin, guest, nova_files, report):
    cloud = yaml.safe_load(twin.folder.clouds.read_text())["clouds"]["lab"]
    run = machine.playbook("gpufleet.compute.verify", variables={"gpu_cloud": cloud, **nova_files})
    assert run.rc == 0, run.output
    (outcome,) = report("verify.json")["guests"]
    assert (outcome["id"], outcome["verdict"], outcome["depth"]) == (guest.uuid, "ok", "domain")
    assert [name.split()[0] for name in outcome["gpus"]] == ["Rage", "GRID"]


def test_its_mdev_is_not_reclaimed(machine, scenario, guest):
    (mdev,) = guest.mdevs
    run = machine.playbook(scenario / "reclaim.yml", variables={"mdev": mdev})
    assert run.rc
    assert "it is used by" in run.output, run.output
    # The kernel deletes this file as soon as it is written to, and then blocks.
    assert machine.testinfra.file(f"/sys/bus/mdev/devices/{mdev}/remove").exists
    assert guest.is_running()


def test_libvirt_leaves_a_stopped_guests_card_on_vfio(machine, guest):
    guest.stop()
    assert drivers(machine, RAGE, RAGE_AUDIO) == ["vfio-pci", "vfio-pci"]


def test_a_reboot_brings_back_the_same_mdevs(machine, guest):
    # Nova makes its own mdevs this way, and before release 30 records them nowhere but in the domain.
    novas = str(uuid.uuid4())
    machine.run(f"echo {novas} >{DEVICES}/{A100}/virtfn7/mdev_supported_types/nvidia-471/create")
    Domain(machine, str(uuid.uuid4()), mdevs=[novas])
    wait_for(lambda: novas in machine.run("ls -R /var/lib/gpufleet").stdout, "udev to note the mdev", 600, 2)
    before = mdevs(machine)

    machine.reboot()

    assert mdevs(machine) == before
    assert machine.testinfra.service(UNIT).is_running
    assert 0 < moment(machine, UNIT, "ExecMainExit") < moment(machine, "libvirtd", "ExecMainStart")
    assert {A100_ID, RAGE_ID, AUDIO_ID} <= set(guest.start())
    guest.stop()


def test_no_host_driver_had_the_passthrough_card_in_that_boot(machine):
    journal = machine.run(["journalctl", "--boot", "--output=cat"]).stdout
    assert f"{RAGE} is restored." in journal
    assert "Going to bind" not in journal
    assert f"snd_hda_intel {RAGE_AUDIO}" not in journal


def test_a_card_off_the_bus_is_dead_and_healthy_vfs_are_not(machine, nova_files, findings):
    machine.run(["setpci", "-s", RAGE_PORT, "SECONDARY_BUS=f0"])
    run = machine.playbook("gpufleet.compute.audit", variables=nova_files)
    assert run.rc, run.output
    assert findings().get("card-dead") == [RAGE], run.output
    assert machine.run(f"od -An -N4 -tx4 {DEVICES}/{A100}/virtfn0/config").stdout.split() == ["ffffffff"]
