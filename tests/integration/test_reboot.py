"""From an IOMMU that is off to guests under real Nova, and through a reboot, with every mechanism on one host."""

from integration.plays import mdevs_of

from gpulab import Site

# Each pool's card and profile.
POOLS = {
    "whole": ("titan-x", "0000:04:00.0", "passthrough"),
    "pf-mdev": ("v100", "0000:3b:00.0", "V100-8Q"),
    "sriov-mdev": ("a100", "0000:41:00.0", "A100-20C"),
    "mig": ("a100", "0000:61:00.0", "A100-3-20C"),
    "vendor-vfio": ("l40s", "0000:81:00.0", "L40S-24Q"),
    "mixed-small": ("a40", "0000:a1:00.0", "A40-4Q"),
    "mixed-large": ("a40", "0000:a1:00.0", "A40-12Q"),
    "plain-vf": ("flex170", "0000:c1:00.0", "sriov"),
}
CARDS = {address: {"model": model, "address": address} for model, address, _ in POOLS.values()}
SITE = {
    "hosts": {
        "ctl1": {"controller": True},
        "gpu1": {"iommu": False, "cards": list(CARDS.values())},
    }
}


def pool(name, address, profile):
    flavors = [{"name": name, "vcpus": 1, "ram": 1024, "disk": 1}]
    return {"name": name, "profile": profile, "cards": address, "flavors": flavors} | (
        {} if profile == "passthrough" else {"per_card": 2}
    )


def hardware(host):
    types = "grep -v '^0$' /sys/bus/pci/devices/*/nvidia/current_vgpu_type"
    return mdevs_of(host), host.run(
        f"{types} && nvidia-smi mig -lgi -i 0000:61:00.0 && ls /sys/bus/pci/drivers/*"
    ).stdout


def test_after_a_reboot_nova_starts_and_each_guest_gets_its_device_back(tmp_path):
    variables = {"gpu_pools": [pool(name, *card[1:]) for name, card in POOLS.items()], "gpu_host_reboot": True}
    with Site.up(SITE, tmp_path / "site") as site:
        host = site.host("gpu1")
        run = site.playbook("gpufleet.compute.provision", variables=variables)
        assert (run.rc, host.reboots()) == (0, 1), run.output
        servers = [site.boot(name) for name in POOLS]
        assert [server.status for server in servers] == ["ACTIVE"] * len(POOLS), servers
        devices, before, starts = [site.gpus(server) for server in servers], hardware(host), host.starts()
        assert [len(each) for each in devices] == [1] * len(POOLS)
        for server in servers:
            site.stop(server)

        host.reboot()

        assert hardware(host) == before
        host.wait_for_nova()
        assert host.starts()["nova-compute"] == starts["nova-compute"] + 1  # at the first try
        assert [site.start(server).status for server in servers] == ["ACTIVE"] * len(POOLS)
        assert [site.gpus(server) for server in servers] == devices
        assert site.boot("mig").status == "ACTIVE"
        assert host.losses() == []
