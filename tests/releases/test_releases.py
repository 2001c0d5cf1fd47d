"""The same pools on each release: they boot the right GPUs, or are refused with the release that they need."""

import pytest

MDEV_CLASSES, PCI_IN_PLACEMENT, VENDOR_VFIO, SEVERAL_MDEV_PARENTS = 24, 27, 31, 33


def pool(name, profile, gpus=1, **keys):
    flavor = {"name": name, "gpus": gpus, "vcpus": 1, "ram": 512, "disk": 1}
    return {"name": name, "profile": profile, "flavors": [flavor], **keys}


def pools_for(release):
    return [
        pool("titan", "passthrough", 2, cards="TITAN X"),
        pool("t4", "T4-8Q", cards="T4", max_cards=1),
        pool("whole", "passthrough", cards="T4"),
        pool("a100", "A100-10C", 2 if release >= SEVERAL_MDEV_PARENTS else 1, max_cards=1),
        pool("mig", "A100-3-20C"),
        pool("amd", "sriov", cards="1002:74a1"),
        pool("lone", "V100-8Q", max_cards=1),
        *[pool("l40s", "L40S-24Q")] * (release >= VENDOR_VFIO),
    ]


@pytest.fixture(scope="session", autouse=True)
def provisioned(provision, release):
    provision(pools_for(release))


def boot(site, flavor):
    server = site.boot(flavor)
    assert server.status == "ACTIVE", server.fault
    return site.gpus(server)


def footprint(site):
    return [(host.starts(), host.writes(), host.run("cat /etc/nova/*.conf").stdout) for host in site.hosts.values()]


def test_each_mdev_pool_offers_exactly_what_fits(release, offered):
    expected = {"CUSTOM_GPU_T4": 2, "CUSTOM_GPU_A100": 4, "CUSTOM_GPU_MIG": 2, "CUSTOM_GPU_LONE": 2}

    if release >= MDEV_CLASSES:
        assert {name: offered(name) for name in expected} == expected
        assert offered("VGPU") == 0
    else:
        assert {name: offered("VGPU", trait=name) for name in expected} == expected
        assert offered("VGPU") == sum(expected.values())


def test_pci_devices_are_in_placement_where_nova_can_schedule_them(release, offered):
    counts = [offered(f"CUSTOM_GPU_{name}") for name in ("TITAN", "WHOLE", "AMD")]

    assert counts == ([2, 1, 8] if release >= PCI_IN_PLACEMENT else [0, 0, 0])


@pytest.mark.parametrize(
    ("flavor", "name"),
    [("t4", "GRID T4-8Q"), ("mig", "GRID A100-3-20C"), ("lone", "GRID V100-8Q")],
    ids=["pf-mdev", "mig", "lone-type"],
)
def test_an_mdev_guest_gets_its_own_type(site, flavor, name):
    assert [gpu.name for gpu in boot(site, flavor)] == [name]


def test_an_sriov_mdev_guest_gets_as_many_as_the_release_can_attach(site, release):
    count = 2 if release >= SEVERAL_MDEV_PARENTS else 1

    assert [gpu.name for gpu in boot(site, "a100")] == ["GRID A100-10C"] * count


def test_passthrough_guests_get_whole_cards_and_no_substitute(site):
    assert sorted(gpu.address for gpu in boot(site, "titan")) == ["0000:04:00.0", "0000:05:00.0"]
    assert [gpu.address for gpu in boot(site, "whole")] == ["0000:3c:00.0"]
    assert "No valid host" in site.boot("whole").fault


def test_a_plain_sriov_guest_gets_a_vf(site):
    assert [gpu.address[:-1] for gpu in boot(site, "amd")] == ["0000:c1:02."]


def test_vendor_vfio_boots_or_is_refused(release, site, provision):
    if release >= VENDOR_VFIO:
        assert [gpu.name for gpu in boot(site, "l40s")] == ["NVIDIA L40S-24Q"]
    else:
        assert "came with 31 (2025.1)" in provision(pools_for(VENDOR_VFIO), fails=True).output
        assert not [write for write in site.host("gpu1").writes() if write.path.endswith("/current_vgpu_type")]


def test_a_second_run_under_the_guests_changes_nothing(release, site, provision):
    before = footprint(site)

    assert not any(provision(pools_for(release)).changed.values())
    assert footprint(site) == before


def test_a_boot_right_after_a_cached_provider_is_deleted_succeeds(site):
    placement = site.cloud.placement
    root = placement.find_resource_provider("gpu1.lab.test")
    stale = placement.create_resource_provider(name=f"{root.name}_pci_0000_62_00_4", parent_provider_id=root.id)
    placement.create_resource_provider_inventory(stale, "VGPU", total=1)
    site.host("gpu1").update_resources()
    starts = site.host("gpu1").starts()

    run = site.playbook("gpufleet.compute.repair")

    assert not placement.find_resource_provider(stale.name), run.output
    assert [gpu.name for gpu in boot(site, "t4")] == ["GRID T4-8Q"]
    assert site.host("gpu1").starts() == starts
