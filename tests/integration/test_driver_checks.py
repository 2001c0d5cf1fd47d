"""What is checked before a host is emptied for a new driver, and signing for Secure Boot. mokutil is a stand-in."""

import os
import subprocess

import pytest
from integration import driver_packages
from integration.plays import run_module

from gpulab.folder import LIBVIRT_URI

CARD, NEW = "0000:41:00.0", "550.90.05"
HOST = {"cards": [{"model": "v100", "address": CARD, "mdevs": ["V100-8Q"]}]}
KEY = {"signing_key": "/run/gpulab/key.pem", "signing_cert": "/run/gpulab/cert.der"}
MODULES, NEXT = f"/lib/modules/{os.uname().release}", "999.1.0-1-amd64"
MOKUTIL = """\
#!/bin/sh
[ "$1" != --sb-state ] || exec echo "SecureBoot enabled"
if [ -e /etc/enrolled ]; then echo "$2 is already enrolled"; else echo "$2 is not enrolled"; fi
"""
SIGN_FILE = """\
#!/bin/sh
serial=$(openssl x509 -inform der -in "$3" -noout -serial | sed 's/serial=//; s/../&:/g; s/:$//')
echo "sig_key $serial" >>"$4"
"""
DKMS = f"""\
#!/bin/sh
mkdir -p "/lib/modules/$3/extra" && cp {MODULES}/extra/*.ko "/lib/modules/$3/extra"
"""


def add_program(host, path, text):
    host.run(f"mkdir -p $(dirname {path})")
    host.write(path, text)
    host.run(f"chmod 755 {path}")


def call(site, module, packages, **more):
    for name, package in packages.items():
        (site.host(name).folder.path / "driver").write_bytes(package.read_bytes())
    return run_module(
        site, module, **{name: {"src": "/run/gpulab/driver", "version": NEW, **more} for name in packages}
    )


@pytest.mark.parametrize(
    ("renamed", "complaint"),
    [
        ({}, None),
        ({"GRID V100-8Q": None}, f"it does not offer V100-8Q on {CARD}"),
        ({"GRID V100-8Q": "NVIDIA V100-9Q"}, f"it renames V100-8Q on {CARD} to V100-9Q"),
        ({"GRID V100-8Q": "NVIDIA V100-8Q", "GRID V100-4Q": None}, None),
    ],
)
def test_the_types_in_use_are_looked_up_in_each_format(make_site, tmp_path, renamed, complaint):
    site = make_site(deb=HOST, run=HOST, rpm=HOST | {"distribution": "rhel"})
    packages = {name: getattr(driver_packages, name)(tmp_path, NEW, renamed) for name in site.hosts}

    results = call(site, "_driver_check", packages)

    for name, result in results.items():
        assert complaint in result["msg"] if complaint else not result["failed"], result
        assert "types" not in str(result.get("warnings"))
        assert site.host(name).run("modinfo -F version nvidia").stdout.strip() != NEW


def test_the_driver_is_built_and_signed_for_the_next_kernel_or_refused(make_site, tmp_path):
    site = make_site(gpu1=HOST)
    host, packages = site.host("gpu1"), {"gpu1": driver_packages.run(tmp_path, NEW)}
    openssl = "openssl req -x509 -newkey rsa:2048 -nodes -subj /CN=lab -keyout key.pem -outform der -out cert.der"
    subprocess.run(openssl.split(), cwd=host.folder.path, check=True, capture_output=True)
    host.run(f"{driver_packages.WITHOUT_MIRRORS}; mkdir /lib/modules/{NEXT}; touch /boot/vmlinuz-{NEXT}")
    add_program(host, "/usr/bin/mokutil", MOKUTIL)

    def complaint(**more):
        return call(site, "_driver_check", packages, **more)["gpu1"].get("msg")

    assert "Set gpu_host_driver_signing_key" in complaint()
    assert "Run `mokutil --import /run/gpulab/cert.der`" in complaint(**KEY)
    host.run("touch /etc/enrolled")
    assert f"boots the kernel {NEXT} next, for which the driver could not be built" in complaint(**KEY)
    add_program(host, "/usr/sbin/dkms", DKMS)
    for folder in (MODULES, f"/lib/modules/{NEXT}"):
        add_program(host, f"{folder}/build/scripts/sign-file", SIGN_FILE)
    assert complaint(**KEY) is None

    def install(**more):
        changed = call(site, "vgpu_host_driver", packages, libvirt_uri=LIBVIRT_URI, **more)["gpu1"]["changed"]
        facts = run_module(site, "gpu_facts", gpu1={"libvirt_uri": LIBVIRT_URI})["gpu1"]["ansible_facts"]
        return changed, facts["ansible_gpu"]["kernel"]["next"]

    assert install() == (True, {"release": NEXT, "vgpu_driver": NEW, "is_driver_signed": False})
    assert install(**KEY) == (True, {"release": NEXT, "vgpu_driver": NEW, "is_driver_signed": True})
    assert not install(**KEY)[0]
    assert "mok_signing_key=/run/gpulab/key.pem" in host.read("/etc/dkms/framework.conf.d/gpufleet.conf")
