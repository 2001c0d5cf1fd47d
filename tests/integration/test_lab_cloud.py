"""Real Nova on simulated hosts, with settings written by hand, so that none of this depends on the collection."""

import os
import subprocess
import sys
import threading
from pathlib import Path

import pytest

from gpulab import Site, wait_for
from gpulab.folder import LIBVIRT_URI

TITAN, T4, A100, VF = "0000:04:00.0", "0000:3b:00.0", "0000:41:00.0", "0000:41:00.4"
GPU_SETTINGS = f"""
[filter_scheduler]
enabled_filters = ComputeFilter,PciPassthroughFilter
[pci]
alias = {{"name": "titan", "vendor_id": "10de", "product_id": "17c2", "device_type": "type-PCI"}}
device_spec = {{"address": "{TITAN}"}}
[devices]
enabled_mdev_types = nvidia-232,nvidia-471
[mdev_nvidia-232]
device_addresses = {T4}
mdev_class = CUSTOM_T4
[mdev_nvidia-471]
device_addresses = {VF}
mdev_class = CUSTOM_A100
"""
FLAVORS = {
    "titan": {"pci_passthrough:alias": "titan:1"},
    "t4": {"resources:CUSTOM_T4": "1"},
    "a100": {"resources:CUSTOM_A100": "1"},
}


@pytest.fixture(scope="module")
def site(tmp_path_factory):
    """A site of its own, because settings that Nova has acted on cannot be taken back. One host does everything."""
    cards = [
        {"model": "titan-x", "address": TITAN, "driver": ["nouveau", "vfio-pci"]},
        {"model": "t4", "address": T4},
        {"model": "a100", "address": A100, "vfs": True},
    ]
    hosts = {"gpu1": {"controller": True, "cards": cards, "packaging": "rdo", "nova_conf": GPU_SETTINGS}}
    with Site.up({"hosts": hosts}, tmp_path_factory.mktemp("cloud")) as site:
        for name, specs in FLAVORS.items():
            flavor = site.cloud.compute.create_flavor(name=name, vcpus=8, ram=32768, disk=40)
            site.cloud.compute.create_flavor_extra_specs(flavor, specs)
        yield site


@pytest.fixture
def host(site):
    yield site.host("gpu1")
    site.delete(*site.servers())
    assert site.host("gpu1").domains() == []


def test_a_guest_boots_by_each_mechanism(site, host):
    servers = [site.boot(flavor, host="gpu1") for flavor in FLAVORS]

    assert [(server.status, server.hypervisor) for server in servers] == [("ACTIVE", "gpu1.lab.test")] * 3
    assert [[(gpu.address, gpu.type) for gpu in site.gpus(server)] for server in servers] == [
        [(TITAN, None)],
        [(T4, "nvidia-232")],
        [(VF, "nvidia-471")],
    ]
    assert host.driver(TITAN) == "vfio-pci"
    assert "<nova:name>t4</nova:name>" in host.run(["virsh", "-c", LIBVIRT_URI, "dumpxml", servers[1].domain]).stdout


def test_the_guest_too_many_gets_no_valid_host(site, host):
    fits, too_many = site.boot_many("a100", 2, cloud="lab-research")

    assert (fits.status, too_many.status) == ("ACTIVE", "ERROR")
    assert "No valid host" in too_many.fault


def test_a_guest_does_not_boot_on_a_dead_card(site, host):
    host.kill_card(TITAN)
    server = site.boot("titan")
    host.revive_card(TITAN)

    assert server.status == "ERROR"
    assert "Unknown PCI header type '127'" in host.read("/var/log/nova/nova-compute.log")


def test_domains_outlive_a_nova_compute_that_fails_to_start(site, host):
    unit, drop_in = "openstack-nova-compute", "/etc/nova/nova.conf.d/broken.conf"
    server = site.stop(site.boot("t4"))
    before = host.domains()

    host.write(drop_in, "[pci]\ndevice_spec = not json\n")
    host.run(["systemctl", "restart", unit])
    wait_for(lambda: "status=1" in host.run(["journalctl", "-u", unit]).stdout, "nova-compute to fail", interval=0.3)
    assert "PciConfigInvalidSpec" in host.read("/var/log/nova/nova-compute.log")
    host.run(f"rm {drop_in} && systemctl restart {unit}")
    host.update_resources()

    assert (server.status, host.domains()) == ("SHUTOFF", before)
    assert site.start(server).status == "ACTIVE"
    assert [(domain.running, domain.gpus) for domain in host.domains()] == [(True, before[0].gpus)]


@pytest.mark.parametrize("is_new", [False, True])
def test_a_connection_waits_for_an_api_that_does_not_listen_yet(site, is_new):
    host, cloud = site.host("gpu1"), site.connect("lab") if is_new else site.cloud
    host.run("systemctl stop openstack-nova-api")
    late_start = threading.Timer(3, host.run, ["systemctl start openstack-nova-api"])
    late_start.start()
    try:
        assert {flavor.name for flavor in cloud.compute.flavors()} >= FLAVORS.keys()
    finally:
        late_start.join()


def test_the_openstack_client_reaches_the_site(site):
    command = [Path(sys.executable).with_name("openstack"), "--os-cloud", "lab", "hypervisor", "list", "-f", "value"]
    environment = {**os.environ, "OS_CLIENT_CONFIG_FILE": str(site.folder.clouds)}

    assert (
        "gpu1.lab.test" in subprocess.run(command, env=environment, capture_output=True, text=True, check=True).stdout
    )
