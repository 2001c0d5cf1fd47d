"""The gpu_host role on hosts whose IOMMU is off, or that have no driver yet."""

import functools
import hashlib
import http.server
import re
import threading

import pytest
from integration import driver_packages
from integration.plays import HOST_ROLE, mdevs_of, run_module

CARD, OTHER = "0000:04:00.0", "0000:41:00.0"
TITAN = {"model": "titan-x", "address": CARD}
POOLS = [{"name": "titan", "profile": "passthrough", "cards": "TITAN X"}, {"name": "v100", "profile": "V100-8Q"}]
VERSION = "550.90.05"
EVERY_FILE = "find /boot /etc/default /etc/gpufleet /etc/modprobe.d -type f -exec md5sum {} + 2>&1 | sort"


def provision(site, *arguments, **variables):
    run = site.playbook(HOST_ROLE, *arguments, variables={"gpu_pools": POOLS, **variables})
    assert run.rc == 0, run.output
    return run


def command_line(host):
    return host.read("/proc/cmdline").split()[3:]


@pytest.fixture
def web_folder(tmp_path):
    """A folder, and the URL under which it is served."""
    handler = functools.partial(http.server.SimpleHTTPRequestHandler, directory=tmp_path)
    with http.server.ThreadingHTTPServer(("127.0.0.1", 0), handler) as server:
        threading.Thread(target=server.serve_forever, daemon=True).start()
        yield tmp_path, f"http://127.0.0.1:{server.server_port}"
        server.shutdown()


def test_a_host_that_may_not_reboot_waits_while_the_others_go_on(make_site):
    may = {"gpu_host_reboot": True}
    site = make_site(
        forbidden={"cards": [TITAN], "kernel_arguments": "quiet intel_iommu=off,sm_on console=ttyS0"},
        busy={"cards": [TITAN], "iommu": False, "vars": may},
        rhel={"cards": [TITAN], "distribution": "rhel", "firmware_iommu": "amd", "iommu": False, "vars": may},
    )
    forbidden, busy, rhel = site.hosts.values()
    busy.define_domain("tenant", [])
    untouched = [host.run(EVERY_FILE).stdout for host in site.hosts.values()]

    predicted = provision(site, "--check", "--diff")

    assert predicted.changed == {"forbidden": 1, "busy": 1, "rhel": 1}
    assert "Would restart: the whole host on rhel." in predicted.output
    assert "add iommu=pt and remove amd_iommu=off" in predicted.output
    assert [host.run(EVERY_FILE).stdout for host in site.hosts.values()] == untouched
    assert rhel.reboots() == 0

    run = provision(site)

    assert "It needs a reboot to turn the IOMMU on. Set gpu_host_reboot to true." in run.output
    assert "That would stop running guest 'tenant'." in run.output
    assert [(host.reboots(), host.driver(CARD)) for host in site.hosts.values()] == [
        (0, "nouveau"),
        (0, "nouveau"),
        (1, "vfio-pci"),
    ]
    assert busy.domains()[0].running
    assert command_line(rhel) == ["quiet", "iommu=pt"]
    assert provision(site).changed == {"forbidden": 0, "busy": 0, "rhel": 0}

    forbidden.reboot()
    assert command_line(forbidden) == ["intel_iommu=sm_on,on", "iommu=pt", "quiet", "console=ttyS0"]

    # From dracut's initramfs, the card is on vfio-pci before the unit runs.
    rhel.forget_writes()
    rhel.reboot()
    assert (rhel.driver(CARD), rhel.writes()) == ("vfio-pci", [])

    undone = run_module(site, "gpu_kernel", forbidden={"iommu": False}, rhel={"iommu": False})
    assert [result["changed"] for result in undone.values()] == [True, True]
    forbidden.reboot()
    rhel.reboot()
    assert command_line(forbidden) == ["quiet", "intel_iommu=off,sm_on", "console=ttyS0"]
    assert command_line(rhel) == ["quiet", "amd_iommu=off"]


def test_one_reboot_brings_the_iommu_and_the_driver_and_hosts_take_turns(make_site, web_folder):
    folder, url = web_folder
    installer, rpm = driver_packages.run(folder, VERSION), driver_packages.rpm(folder, VERSION)
    archive = driver_packages.archive(folder, VERSION, installer, rpm)
    bare = {"cards": [TITAN, {"model": "v100", "address": OTHER}], "iommu": False, "vgpu_driver": False}
    download = {
        "gpu_host_driver": f"{url}/{installer.name}",
        "gpu_host_driver_checksum": hashlib.sha256(installer.read_bytes()).hexdigest(),
    }
    site = make_site(
        debian=bare | {"vars": download | {"gpu_host_reboot_with_guests": True}},
        rhel=bare | {"distribution": "rhel", "vars": {"gpu_host_driver": str(archive)}},
    )
    site.host("debian").run(driver_packages.WITHOUT_MIRRORS)
    site.host("debian").define_domain("tenant", [])

    run = site.playbook(
        "gpufleet.compute.provision", variables={"gpu_pools": POOLS, "gpu_host_reboot": True, "gpu_serial": 1}
    )

    assert run.rc == 0, run.output
    batches = run.output.split("PLAY [Set up the compute hosts]")[1:]
    assert [re.findall(r"(?m)^(\w+): reboot to", batch) for batch in batches] == [["debian"], ["rhel"]]
    for host in site.hosts.values():
        assert (host.reboots(), host.driver(CARD), host.driver(OTHER)) == (1, "vfio-pci", "nvidia")
        assert host.read("/sys/module/nvidia/version").strip() == VERSION
        assert len(mdevs_of(host)) == 2
        assert host.run("ls -d /var/cache/gpufleet* /var/tmp/gpufleet*", check=False).stdout == ""
    assert site.host("rhel").run("rpm -q --qf '%{VERSION}' NVIDIA-vGPU-rhel").stdout == VERSION

    again = provision(site, gpu_host_reboot=True)
    assert again.changed == {"debian": 0, "rhel": 0}
    assert "Changed: nothing." in again.output


def test_an_old_installer_takes_a_second_reboot_only_where_nouveau_is_in_use(make_site, tmp_path):
    bare = {"cards": [{"model": "v100", "address": OTHER}], "vgpu_driver": False, "distribution": "rhel"}
    site = make_site(idle=bare, held=bare)
    site.host("held").hold(OTHER)

    provision(site, gpu_host_reboot=True, gpu_host_driver=str(driver_packages.run(tmp_path, "535.161.05")))

    assert [(host.reboots(), len(mdevs_of(host))) for host in site.hosts.values()] == [(1, 2), (2, 2)]


def test_unsafe_interrupts_are_allowed_only_when_asked_and_then_outlast_a_reboot(make_site):
    site = make_site(gpu1={"cards": [TITAN], "interrupt_remapping": False})
    host = site.host("gpu1")

    refused = site.playbook(HOST_ROLE, variables={"gpu_pools": POOLS})

    assert refused.rc != 0
    assert "set gpu_host_allow_unsafe_interrupts" in refused.output
    assert host.writes() == []

    provision(site, gpu_host_allow_unsafe_interrupts=True)
    host.define_domain("trusted", [CARD])
    host.reboot()
    host.start_domain("trusted")

    assert host.domains()[0].running
