"""Simulated hosts, seen through the real tools that run in them."""

import subprocess
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import pytest
import testinfra

from gpulab import LabError, Site, wait_for
from gpulab.folder import LIBVIRT_URI, SOURCE_ROOT
from gpulab.handle import Loss

TITAN, T4, A100 = "0000:04:00.0", "0000:3b:00.0", "0000:41:00.0"
MDEV = "00000000-0000-4000-8000-000000000001"
CARDS = [
    {"model": "titan-x", "address": TITAN},
    {"model": "t4", "address": T4, "mdevs": [{"type": "T4-4Q", "uuid": MDEV}]},
    {"model": "a100", "address": A100},
    {"model": "nvme", "address": "10000:01:00.0"},
]
SRIOV_MANAGE = "/usr/lib/nvidia/sriov-manage"


@pytest.fixture
def host(make_site):
    return make_site(gpu1={"cards": CARDS}).host("gpu1")


def numvfs(host):
    return int(host.read(f"/sys/bus/pci/devices/{A100}/sriov_numvfs"))


def test_writes_stay_in_their_host(make_site):
    site = make_site(gpu1={}, gpu2={})
    paths = [f"/{folder}/gpulab-was-here" for folder in ("boot", "dev", "etc", "root", "run", "tmp", "usr", "var/lib")]

    site.host("gpu1").run(["touch", *paths])

    assert [path for path in paths if Path(path).exists()] == []
    assert site.host("gpu2").run(["ls", *paths], check=False).stdout == ""
    assert "Read-only" in site.host("gpu1").run(["touch", str(SOURCE_ROOT / "gpulab-was-here")], check=False).stderr


def test_ansible_and_testinfra_stay_in_the_host(make_site):
    site = make_site(gpu1={}, gpu2={"hostname": "node7.example.test"})
    tasks = [
        {"raw": "hostname -f >/etc/gpulab-raw"},
        {"copy": {"content": "copied", "dest": "/etc/gpulab-copy"}, "delegate_to": "gpu2"},
    ]

    run = site.playbook([{"hosts": "gpu1", "become": True, "gather_facts": False, "tasks": tasks}])

    assert (run.rc, run.changed) == (0, {"gpu1": 2}), run.output
    assert site.host("gpu1").read("/etc/gpulab-raw") == "gpu1.lab.test\n"
    assert site.host("gpu2").testinfra.file("/etc/gpulab-copy").content_string == "copied"
    assert list(Path("/etc").glob("gpulab-*")) == []
    through_ansible = testinfra.get_host("ansible://gpu2", ansible_inventory=str(site.folder.inventory))
    assert through_ansible.check_output("hostname -f") == "node7.example.test"


def test_lspci_shows_cards_alive_dead_and_gone(host):
    assert "144d:a808" in host.run("lspci -n -s 10000:01:00.0").stdout
    assert "Kernel driver in use: nouveau" in host.run(f"lspci -k -s {TITAN}").stdout

    host.kill_card(TITAN)
    assert "00: ff ff ff ff ff ff" in host.run(f"lspci -x -s {TITAN}").stdout

    host.remove_card(TITAN)
    assert host.run("lspci -d 10de:17c2").stdout == ""


def test_mdevctl_starts_and_stops_mdevs(host):
    folder = f"/sys/bus/pci/devices/{T4}/{MDEV}"
    assert host.run(f"ls {folder} && mdevctl list").stdout.split()[-4:] == [MDEV, T4, "nvidia-232", "manual"]

    host.run(f"mdevctl stop -u {MDEV} && mdevctl start -p {T4} -t nvidia-234")

    assert host.run("mdevctl list").stdout.split()[1:] == [T4, "nvidia-234", "manual"]
    for use in ("test -e", "test -r", "ls", "cd"):
        assert host.run(f"{use} {folder}", check=False).returncode, use


def test_errnos_reach_the_writer(host):
    def error(path, value):
        return host.run(f"echo {value} >/sys/bus/pci/{path}", check=False).stderr.strip().rpartition(": ")[2]

    assert error(f"devices/{A100}/sriov_numvfs", 17) == "Numerical result out of range"
    assert error(f"devices/{T4}/mdev_supported_types/nvidia-232/create", MDEV) == "File exists"
    assert error(f"devices/{T4}/vendor", 1) == "Permission denied"
    assert error("drivers/vfio-pci/bind", TITAN) == "No such file or directory"
    host.run("modprobe vfio-pci")
    assert error("drivers/vfio-pci/bind", TITAN) == "No such device"


def test_sriov_manage_can_fail_silently_and_respects_guests(host):
    host.break_sriov_manage()
    host.run([SRIOV_MANAGE, "-e", A100])
    assert numvfs(host) == 0

    host.clear_faults()
    host.run([SRIOV_MANAGE, "-e", A100])
    assert (numvfs(host), host.driver(A100), host.driver("0000:41:02.3")) == (16, "nvidia", "nvidia")

    host.define_domain("guest", [host.run("mdevctl start -p 0000:41:00.4 -t nvidia-471").stdout.strip()])
    with pytest.raises(LabError, match="Cannot obtain unbindLock"):
        host.run([SRIOV_MANAGE, "-d", A100])

    host.stop_domain("guest")
    host.run([SRIOV_MANAGE, "-d", A100])
    assert (numvfs(host), host.losses()) == (0, [])


def test_nvidia_smi_sees_only_the_cards_on_its_driver(host):
    types = host.run(f"nvidia-smi vgpu -s -v -i {A100}").stdout
    assert types.startswith("GPU 00000000:41:00.0\n    vGPU Type ID                          : 0x1d4\n")

    host.run(f"echo {T4} >/sys/bus/pci/drivers/nvidia/unbind")
    assert host.run("nvidia-smi -L").stdout.startswith("GPU 0: NVIDIA A100")
    assert host.run(f"nvidia-smi vgpu -s -v -i {T4}", check=False).stdout == "No devices were found\n"


def test_a_bare_host_has_no_iommu_and_no_vendor_tools(make_site):
    host = make_site(gpu1={"cards": CARDS[2:], "iommu": False, "vgpu_driver": False}).host("gpu1")

    assert host.run("find /sys/class/iommu /sys/kernel/iommu_groups /usr/lib/nvidia -mindepth 1").stdout == ""
    assert "iommu" not in host.read("/proc/cmdline")
    assert "IR-" not in host.read("/proc/interrupts")
    assert not host.testinfra.exists("nvidia-smi")
    assert host.driver(A100) == "nouveau"


def test_libvirt_shows_domains_and_a_guest_can_lose_its_device(host):
    host.define_domain("busy", [MDEV])
    host.define_domain("idle", [TITAN], running=False)
    virsh = f"virsh -c {LIBVIRT_URI}"
    assert host.run(f"{virsh} domstate busy; {virsh} domstate idle").stdout.split() == ["running", "shut", "off"]
    assert MDEV in host.run(f"{virsh} dumpxml busy").stdout
    assert host.run("find /proc/[0-9]*/fd -lname '/dev/vfio/*'", check=False).stdout

    host.run(f"echo 1 >/sys/bus/mdev/devices/{MDEV}/remove")

    assert host.losses() == [Loss("busy", MDEV, "mdev removed")]
    assert MDEV not in host.run(f"{virsh} dumpxml busy").stdout


@pytest.mark.parametrize("cause", ["fault", "holder"])
def test_a_write_hangs_until_its_cause_goes(host, cause):
    block, unblock = {
        "fault": (lambda: host.hang_writes("*/remove"), host.clear_faults),
        "holder": (lambda: host.hold(MDEV), lambda: host.release(MDEV)),
    }[cause]
    block()
    with ThreadPoolExecutor() as pool:
        pool.submit(host.run, f"echo 1 >/sys/bus/mdev/devices/{MDEV}/remove")
        try:
            assert wait_for(host.writes, "the write to arrive")[0].outcome == "hanging"
            assert MDEV in host.run("mdevctl list").stdout
        finally:
            unblock()

    assert host.writes()[0].outcome == "ok"
    assert MDEV not in host.run("mdevctl list").stdout


def test_units_start_stop_fail_and_log(host):
    def show(unit):
        return dict(line.split("=", 1) for line in host.run(["systemctl", "show", unit]).stdout.splitlines())

    host.write("/etc/systemd/system/good.service", "[Service]\nExecStart=/bin/sleep \\\n  infinity\n")
    host.write(
        "/etc/systemd/system/bad.service", "[Service]\nExecStart=/bin/sh -c 'echo oops; exit 1'\nRestart=on-failure\n"
    )

    host.run("systemctl start good bad")
    first = show("good")
    host.run("systemctl restart good && systemctl is-active good")
    assert first["ExecStart"].startswith("{ path=/bin/sleep ; argv[]=/bin/sleep infinity ; ")
    assert show("good")["InvocationID"] != first["InvocationID"]
    host.run("systemctl stop good")
    assert host.run("systemctl is-active good", check=False).returncode == 3

    wait_for(lambda: show("bad")["ActiveState"] == "failed", "the start limit")
    assert host.starts() == {"good": 2, "bad": 5}
    assert "oops" in host.run("journalctl -u bad --since @0 -n 20 --no-pager -o cat").stdout.splitlines()
    assert host.run("systemctl show -p Id,LoadState good absent").stdout == (
        "Id=good.service\nLoadState=loaded\n\nId=absent.service\nLoadState=not-found\n"
    )


def pid_namespaces():
    return set(subprocess.run(["ps", "-e", "-o", "pidns="], capture_output=True, text=True, check=True).stdout.split())


def test_down_leaves_nothing_even_with_a_write_hanging(make_site):
    site = make_site(gpu1={"cards": CARDS})
    host = site.host("gpu1")
    namespace = host.run("ps -o pidns= 1").stdout.strip()
    host.define_domain("guest", [MDEV])
    host.hang_writes("*/drivers_probe")
    host.run(f"echo {TITAN} | setsid tee /sys/bus/pci/drivers_probe >/dev/null 2>&1 &")
    wait_for(host.writes, "the write to arrive")
    assert namespace in pid_namespaces()

    site.down()

    wait_for(lambda: namespace not in pid_namespaces(), "the host's first process to be reaped")
    assert not site.folder.path.exists()
    assert str(site.folder.path) not in Path("/proc/mounts").read_text()


def test_a_failed_up_cleans_up_after_itself(tmp_path):
    hosts = {"good": {}, "bad": {"files": {"/sys/not-writable": ""}}}

    with pytest.raises(LabError, match="bad did not start"):
        Site.up({"cloud": False, "hosts": hosts}, tmp_path / "lab")

    assert not (tmp_path / "lab").exists()
    assert subprocess.run(["pgrep", "-f", str(tmp_path)], check=False).returncode == 1


def test_up_takes_neither_a_live_site_nor_a_strange_folder(make_site, tmp_path):
    site = make_site(gpu1={})
    (tmp_path / "notes").touch()

    for folder, message in ((site.folder.path, "already up"), (tmp_path, "neither empty nor a lab's")):
        with pytest.raises(LabError, match=message):
            Site.up({"cloud": False, "hosts": {"gpu1": {}}}, folder)

    assert site.host("gpu1").run("hostname").stdout == "gpu1\n"
    assert (tmp_path / "notes").exists()
