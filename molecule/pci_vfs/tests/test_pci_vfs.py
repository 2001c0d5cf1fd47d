from collections import Counter

import pytest

PROFILES = {"8x48q": ["48Q"] * 8, "6x8q": ["8Q"] * 6, "2x24q": ["24Q"] * 2}


def profiles(site, server):
    return [gpu.name.rpartition("-")[2] for gpu in site.gpus(server)]


def test_the_audit_is_clean(findings):
    assert findings("error", "warning") == {}


def test_each_card_is_one_provider_of_its_vfs(offered):
    assert Counter(item for inventory in offered().values() for item in inventory.items()) == {
        ("CUSTOM_GPU_ADA_48Q", 1): 8,
        ("CUSTOM_GPU_ADA_8Q", 6): 1,
        ("CUSTOM_GPU_ADA_24Q", 2): 1,
        ("CUSTOM_GPU_MI300X", 8): 1,
        ("CUSTOM_GPU_FLEX", 4): 1,
    }


def test_vendor_vfs_keep_their_driver_and_plain_ones_go_to_vfio(site):
    assert "in use: nvidia" in site.host("ada1").testinfra.check_output("lspci -k -s 1a:00.4")
    assert site.host("plain1").testinfra.check_output("lspci -k -s 81:").count("in use: vfio-pci") == 4


@pytest.mark.parametrize("order", [("8x48q", "6x8q", "2x24q"), ("2x24q", "8x48q", "6x8q"), ("6x8q", "2x24q", "8x48q")])
def test_flavors_boot_in_any_order_with_their_own_profile(site, order):
    assert {flavor: profiles(site, site.boot(flavor)) for flavor in order} == PROFILES


def test_a_request_that_cannot_be_met_gets_no_substitute(site):
    first, second = site.boot("2x24q"), site.boot("2x24q")
    assert profiles(site, first) == PROFILES["2x24q"]
    assert "No valid host" in second.fault


@pytest.mark.parametrize(("flavor", "bus", "count"), [("2xmi300x", "0000:41", 2), ("1xflex", "0000:81", 1)])
def test_plain_vfs_boot(site, flavor, bus, count):
    addresses = [gpu.address for gpu in site.gpus(site.boot(flavor))]
    assert [address[:7] for address in addresses] == [bus] * count
    assert f"{bus}:00.0" not in addresses


def test_two_profiles_on_one_card_are_refused_with_the_way_out(provision, footprint):
    before = footprint()
    mix = [{"name": size, "profile": f"RTX6000-Ada-{size}", "per_card": 1} for size in ("8Q", "24Q")]
    assert "one class. Give each pool its own cards" in provision("--limit=ada1", pools=mix, fails=True).output
    assert footprint() == before


def test_an_idle_card_changes_profile_beside_a_guest(site, pools, provision):
    guest = site.boot("2x24q")
    pools[0]["profile"] = "RTX6000-Ada-4Q"

    provision("--limit=ada1", pools=pools)

    assert profiles(site, site.boot("6x8q")) == ["4Q"] * 6
    assert profiles(site, guest) == PROFILES["2x24q"]
