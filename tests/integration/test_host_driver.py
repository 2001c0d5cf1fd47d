"""The vgpu_host_driver module, with real dpkg, apt and rpm."""

from integration import driver_packages
from integration.plays import run_module

from gpulab.folder import LIBVIRT_URI

CARD, MDEV = "0000:41:00.0", "6f1c7a52-0d0e-5b8e-9c43-7d0c1f5a2e90"
OLD, NEW = "535.161.05", "550.90.05"
BARE = {"cards": [{"model": "v100", "address": CARD}], "vgpu_driver": False}


def install(site, version, **packages):
    for name, package in packages.items():
        (site.host(name).folder.path / "driver").write_bytes(package.read_bytes())
    arguments = {"src": "/run/gpulab/driver", "version": version, "libvirt_uri": LIBVIRT_URI}
    return run_module(site, "vgpu_host_driver", **dict.fromkeys(packages, arguments))


def loaded_after_reboot(host):
    host.reboot()
    return host.driver(CARD), host.read("/sys/module/nvidia/version").strip()


def test_a_deb_and_an_rpm_are_installed_and_upgraded_but_not_under_a_guest(make_site, tmp_path):
    site = make_site(debian=BARE, rhel=BARE | {"distribution": "rhel"})
    debian, rhel = site.hosts.values()
    debian.run(driver_packages.WITHOUT_MIRRORS)

    results = install(site, OLD, debian=driver_packages.deb(tmp_path, OLD), rhel=driver_packages.rpm(tmp_path, OLD))

    assert [result.get("reboot_needed") for result in results.values()] == [True, True], results
    assert [loaded_after_reboot(host) for host in (debian, rhel)] == [("nvidia", OLD)] * 2

    debian.run(f"echo {MDEV} >$(ls -d /sys/bus/pci/devices/{CARD}/mdev_supported_types/* | head -1)/create")
    debian.define_domain("tenant", [MDEV])
    archive = driver_packages.archive(tmp_path, NEW, driver_packages.deb(tmp_path, NEW))
    results = install(site, NEW, debian=archive, rhel=driver_packages.rpm(tmp_path, NEW))

    assert f"from {OLD} to {NEW}: it is used by running guest 'tenant'" in results["debian"]["msg"]
    assert debian.run("modinfo -F version nvidia").stdout.strip() == OLD
    assert loaded_after_reboot(rhel) == ("nvidia", NEW)

    debian.stop_domain("tenant")
    results = install(site, NEW, debian=archive, rhel=archive)

    assert [result["changed"] for result in results.values()] == [True, False], results
    assert loaded_after_reboot(debian) == ("nvidia", NEW)
    installed = debian.run("dpkg -l 'nvidia-vgpu-*' | awk '/^ii/ {print $2}'").stdout
    assert installed.split() == ["nvidia-vgpu-ubuntu-550"]


def test_a_file_that_cannot_serve_is_refused_before_nouveau_is_blocked(make_site, tmp_path):
    site = make_site(page=BARE, foreign=BARE, guests=BARE, cut=BARE)
    page, cut, guests = tmp_path / "login.html", tmp_path / "cut.zip", driver_packages.archive(tmp_path, NEW)
    page.write_text("<!doctype html>")
    cut.write_bytes(guests.read_bytes()[:100])

    results = install(site, NEW, page=page, foreign=driver_packages.rpm(tmp_path, NEW), guests=guests, cut=cut)

    assert "no zip, deb, rpm or .run file" in results["page"]["msg"]
    assert "a .rpm package, which this host does not take" in results["foreign"]["msg"]
    assert "holds no vGPU host driver" in results["guests"]["msg"]
    assert "Could not unpack the driver" in results["cut"]["msg"]
    assert [host.run("ls /etc/modprobe.d").stdout for host in site.hosts.values()] == [""] * 4
