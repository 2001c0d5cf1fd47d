"""Guests under real Nova, on the files that OpenStack-Ansible's roles render while they search the lab's cards."""

import re

import pytest
from deployers.checkouts.openstack_ansible import OpenStackAnsible
from deployers.judge import nova_reads
from deployers.lab_nova import run_nova_on
from integration.deployments import CONTROL_PROGRAMS
from integration.provisioning import boot, losses, pool, provision

from gpulab import Site

T4S = ["0000:3b:00.0", "0000:af:00.0"]
SITE = {
    "hosts": {
        "ctl1": {"controller": True},
        "gpu1": {"cards": [{"model": "t4", "address": T4S}, {"model": "titan-x", "address": "0000:04:00.0"}]},
    }
}
TITAN, SMALL, LARGE = pool("titan", "passthrough", "TITAN X"), pool("t4", "T4-4Q", "T4"), pool("big", "T4-8Q", "T4")


def deploy(site, osa, name):
    osa.configure(name, cards_of=site.host(name))
    nova = osa.rendered(name)
    if name == "gpu1":
        run_nova_on(site, name, {"nova-compute": nova})
    else:
        placement = {"placement-api": osa.rendered(name, "placement.conf")}
        run_nova_on(site, name, dict.fromkeys(CONTROL_PROGRAMS, nova) | placement)


def converge(site, osa, pools, release):
    """Run the deployer for the hosts that each run names, until it names none. Returns those hosts in order."""
    deployed = []
    while True:
        run = provision(site, pools, gpu_nova_version=release, **osa.variables)
        assert run.rc == 0, run.output
        assert "input-secret" not in run.output
        names = dict.fromkeys(re.findall(r"openstack\.osa\.nova\s+--limit\s+localhost,(\w+)", run.output))
        if not names:
            return deployed
        assert len(deployed) < 4, run.output
        for name in names:
            deploy(site, osa, name)
        deployed += names


def vgpu_classes(site):
    placement = site.cloud.placement
    providers = (each for each in placement.resource_providers() if "_pci_" in each.name)
    return [
        inventory.resource_class for each in providers for inventory in placement.resource_provider_inventories(each)
    ]


@pytest.mark.parametrize("release", ["2026.1", "2025.1"])
def test_a_first_run_a_profile_change_and_a_removal(checkout, tmp_path, release):
    osa = OpenStackAnsible(checkout, tmp_path / "osa", release=release)
    with Site.up(SITE, tmp_path / "site") as site:
        deploy(site, osa, "gpu1")
        assert f"/sys/class/mdev_bus/{T4S[0]}/" in osa.rendered("gpu1")

        assert converge(site, osa, [TITAN, SMALL], release) == ["gpu1", "ctl1"]
        stays, small = boot(site, "titan"), boot(site, "t4")
        assert [gpu.address for gpu in site.gpus(stays)] == ["0000:04:00.0"]
        assert [gpu.name for gpu in site.gpus(small)] == ["GRID T4-4Q"]

        site.delete(small)
        assert converge(site, osa, [TITAN, SMALL | {"state": "absent"}, LARGE], release) == ["gpu1", "gpu1"]
        large = boot(site, "big")
        assert [gpu.name for gpu in site.gpus(large)] == ["GRID T4-8Q"]
        assert vgpu_classes(site) == ["CUSTOM_GPU_BIG"] * 2

        site.delete(large)
        assert converge(site, osa, [TITAN, LARGE | {"state": "absent"}], release) == ["gpu1"]
        deploy(site, osa, "gpu1")
        assert (nova_reads(osa.rendered("gpu1")).conf.devices.enabled_mdev_types, vgpu_classes(site)) == ([], [])
        assert (site.refresh(stays).status, losses(site)) == ("ACTIVE", [])
