"""The same pools on each release: they boot the right GPUs, or are refused with the release that they need."""

from collections import Counter

import pytest

MDEV_CLASSES, PCI_IN_PLACEMENT, VENDOR_VFIO, SEVERAL_MDEV_PARENTS = 24, 27, 31, 33


def pool(name, profile, gpus=(1,), **keys):
    flavors = [{"name": f"{name}.{count}", "gpus": count, "vcpus": 1, "ram": 512, "disk": 1} for count in gpus]
    return {"name": name, "profile": profile, "flavors": flavors, **keys}


SRIOV_MDEV = pool("a100", "A100-10C", cards="41:00.0")
TWO_SRIOV_MDEVS = pool("a100", "A100-10C", gpus=(1, 2), cards="41:00.0")
PF_MDEV = pool("t4", "T4-8Q", cards="3b:00.0")
MIG = pool("mig", "A100-3-20C", cards="42:00.0")
PASSTHROUGH = pool("titan", "passthrough", gpus=(1, 2), cards="TITAN X")
PF_PASSTHROUGH = pool("whole", "passthrough", cards="3c:00.0")
PLAIN_SRIOV = pool("amd", "sriov", cards="1002:74a1")
VFIO = pool("l40s", "L40S-24Q")


@pytest.fixture(scope="session")
def all_pools(release):
    sriov_mdev = TWO_SRIOV_MDEVS if release >= SEVERAL_MDEV_PARENTS else SRIOV_MDEV
    vfio = [VFIO] if release >= VENDOR_VFIO else []
    return [sriov_mdev, PF_MDEV, MIG, PASSTHROUGH, PF_PASSTHROUGH, PLAIN_SRIOV, *vfio]


@pytest.fixture(scope="session")
def provisioned(provision, all_pools):
    provision(all_pools)


@pytest.fixture
def vgpus_offered(release, offered):
    def count(name):
        custom = f"CUSTOM_GPU_{name.upper()}"
        return offered(custom) if release >= MDEV_CLASSES else offered("VGPU", trait=custom)

    return count


def fill(site, flavor, capacity):
    """Boot until the pool is full, require that one more is turned away, and return the GPUs of those that run."""
    servers = site.boot_many(flavor, capacity)
    assert [(server.status, server.fault) for server in servers] == [("ACTIVE", None)] * capacity
    assert "No valid host" in site.boot(flavor).fault
    gpus = [gpu for server in servers for gpu in site.gpus(server)]
    assert len(set(gpus)) == len(gpus)
    return gpus


def names(gpus):
    return Counter(gpu.name for gpu in gpus)


def footprint(site):
    return [(host.starts(), host.writes(), host.run("cat /etc/nova/*.conf").stdout) for host in site.hosts.values()]


def test_a_lone_sriov_mdev_type_offers_exactly_what_fits(site, provision, offered):
    provision([SRIOV_MDEV])

    assert offered("VGPU") + offered("CUSTOM_GPU_A100") == 4
    assert names(fill(site, "a100.1", 4)) == {"GRID A100-10C": 4}


@pytest.mark.usefixtures("provisioned")
class TestEveryPoolOnOneHost:
    def test_each_mdev_type_is_offered_by_itself(self, vgpus_offered):
        assert [vgpus_offered(name) for name in ("a100", "t4", "mig")] == [4, 2, 2]

    @pytest.mark.parametrize(
        ("flavor", "capacity", "name"),
        [("a100.1", 4, "GRID A100-10C"), ("t4.1", 2, "GRID T4-8Q"), ("mig.1", 2, "GRID A100-3-20C")],
        ids=["sriov-mdev", "pf-mdev", "mig"],
    )
    def test_mdev_guests_get_their_own_type(self, site, flavor, capacity, name):
        assert names(fill(site, flavor, capacity)) == {name: capacity}

    def test_pci_devices_are_in_placement_where_nova_can_schedule_them(self, release, offered):
        counts = [offered(f"CUSTOM_GPU_{name}") for name in ("TITAN", "WHOLE", "AMD")]

        assert counts == ([2, 1, 8] if release >= PCI_IN_PLACEMENT else [0, 0, 0])

    def test_passthrough_guests_get_whole_cards(self, site):
        titans = {gpu.address for gpu in fill(site, "titan.2", 1) if gpu.address.endswith(".0")}

        assert titans == {"0000:04:00.0", "0000:05:00.0"}
        assert [gpu.address for gpu in fill(site, "whole.1", 1)] == ["0000:3c:00.0"]

    def test_a_plain_sriov_guest_gets_a_vf(self, site):
        server = site.boot("amd.1")

        assert server.status == "ACTIVE", server.fault
        assert [gpu.address[:-1] for gpu in site.gpus(server)] == ["0000:c1:02."]

    def test_vendor_vfio_boots_or_is_refused(self, release, site, provision, all_pools):
        if release >= VENDOR_VFIO:
            assert names(fill(site, "l40s.1", 2)) == {"NVIDIA L40S-24Q": 2}
        else:
            assert "31 (2025.1)" in provision([*all_pools, VFIO], fails=True).output
            assert not [write for write in site.host("gpu1").writes() if write.path.endswith("/current_vgpu_type")]

    def test_two_sriov_mdevs_boot_or_are_refused(self, release, site, provision, all_pools):
        if release >= SEVERAL_MDEV_PARENTS:
            assert names(fill(site, "a100.2", 2)) == {"GRID A100-10C": 4}
        else:
            assert "33 (2026.1)" in provision([TWO_SRIOV_MDEVS, *all_pools[1:]], fails=True).output
            assert "a100.2" not in [flavor.name for flavor in site.cloud.compute.flavors()]

    def test_a_second_run_under_guests_changes_nothing(self, site, provision, all_pools):
        assert [site.boot(flavor).status for flavor in ("a100.1", "titan.1")] == ["ACTIVE"] * 2
        before = footprint(site)

        assert not any(provision(all_pools).changed.values())
        assert footprint(site) == before
