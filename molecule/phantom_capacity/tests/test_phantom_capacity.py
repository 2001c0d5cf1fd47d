import os
import signal
import subprocess
import uuid

import pytest

from gpulab.waiting import wait_for

CARDS = ["0000:41:00.0", "0000:c1:00.0"]
# As guests that were deleted leave them. They fill both cards.
PARENTS = [f"{card[:7]}:02.{function}" for card in CARDS for function in range(4)]
IDLE = {parent: str(uuid.UUID(int=number)) for number, parent in enumerate(PARENTS, 1)}


@pytest.fixture
def gpu1(site):
    return site.host("gpu1")


def mdevs(host):
    return set(host.run("ls /sys/bus/mdev/devices").stdout.split())


def fences(site):
    usages = site.cloud.placement.get("/usages?project_id=gpufleet.compute", microversion="1.9", raise_exc=True)
    return usages.json()["usages"].get("VGPU", 0)


def test_a_boot_fails_while_no_guest_has_a_vgpu(site, gpu1, add_flavor, offered):
    add_flavor("vgpu", {"resources:VGPU": "1"})
    gpu1.keep_full_parents()
    for parent, name in IDLE.items():
        gpu1.write(f"/sys/bus/pci/devices/{parent}/mdev_supported_types/nvidia-471/create", name)
    gpu1.update_resources()
    assert len(offered()) == 32

    # The scheduler picks among the 32 blindly, so it may find some of the idle mdevs first.
    assert any(site.boot("vgpu").status == "ERROR" for _ in IDLE)
    assert "mdev-capable resource is not available" in gpu1.read("/var/log/nova/nova-compute.log")


def test_the_audit_names_both_causes(failed_audit):
    found = failed_audit()
    assert found["capacity-overstated"] == CARDS
    assert ", ".join(found["mdev-stranded"]) == ", ".join(IDLE)


def test_repair_lifts_every_fence_although_one_card_fails(site, gpu1, repair):
    stuck = IDLE["0000:c1:02.0"]
    gpu1.fail_writes(f"*/{stuck}/remove")

    output = repair(fails=True).output

    gpu1.clear_faults()
    assert mdevs(gpu1) == {name for parent, name in IDLE.items() if ":c1:" in parent}
    assert fences(site) == 0
    assert "Input/output error" in output
    assert f"echo 1 > /sys/bus/mdev/devices/{stuck}/remove" in output


def test_a_repair_that_is_killed_has_fenced_before_it_removes(site, gpu1):
    gpu1.hang_writes("*/remove")
    command = ["ansible-playbook", "-i", site.folder.inventory, "gpufleet.compute.repair"]
    inherited = {name: value for name, value in os.environ.items() if not name.startswith("ANSIBLE_")}
    environment = {**inherited, "OS_CLIENT_CONFIG_FILE": str(site.folder.clouds)}
    with subprocess.Popen(command, env=environment, stdin=subprocess.DEVNULL, start_new_session=True) as run:
        try:
            wait_for(lambda: any(write.outcome == "hanging" for write in gpu1.writes()), "the first removal", 300)
        finally:
            os.killpg(run.pid, signal.SIGKILL)
    gpu1.clear_faults()

    assert fences(site) == 4


def test_the_next_lifts_those_fences_and_the_boot_succeeds(site, gpu1, repair, findings):
    assert "Fix: Set `[mdev_nvidia-471] device_addresses" in repair(fails=True).output

    assert (mdevs(gpu1), fences(site)) == (set(), 0)
    assert findings("error", "warning")["capacity-overstated"] == CARDS
    assert "mdev-stranded" not in findings("warning")
    assert site.boot("vgpu").status == "ACTIVE"


def test_provision_offers_the_eight_that_fit_and_all_boot(site, provision, findings, offered):
    provision()

    assert findings() == {}
    assert list(offered().values()) == [{"VGPU": 1}] * 8
    assert [[gpu.type for gpu in site.gpus(each)] for each in site.boot_many("vgpu", 8)] == [["nvidia-471"]] * 8
    assert "No valid host" in site.boot("vgpu").fault
