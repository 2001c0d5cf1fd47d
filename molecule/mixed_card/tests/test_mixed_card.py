import re

import pytest

MIG = ["A100-1-5C", "A100-1-5C", "A100-2-10C", "A100-3-20C"]
SIZES = ["A40-8Q", "A40-8Q", "A40-24Q"]


def test_the_audit_is_clean(findings):
    assert findings("error", "warning") == {}


def test_the_card_has_the_instances_that_the_profiles_name(site):
    listed = site.host("gpu1").testinfra.check_output("nvidia-smi mig -i 0000:61:00.0 -lgi")
    assert sorted(re.findall(r"MIG (\S+)", listed)) == ["1g.5gb", "1g.5gb", "2g.10gb", "3g.20gb"]


@pytest.mark.parametrize(("bus", "profiles"), [("61", MIG), ("81", SIZES)])
def test_each_vgpu_has_a_provider_and_boots_with_its_own_type(site, offered, bus, profiles):
    inventories = [inventory for name, inventory in sorted(offered().items()) if f"_{bus}_" in name]
    assert inventories == [{f"CUSTOM_GPU_{profile.replace('-', '_')}": 1} for profile in profiles]
    assert [gpu.name.split()[-1] for profile in profiles for gpu in site.gpus(site.boot(profile))] == profiles


def test_the_same_mix_is_refused_on_vendor_vfio(pools, tmp_path, site):
    card = {"model": "a100", "address": "0000:61:00.0", "mechanism": "vendor-vfio", "vfs": True}
    with site.up({"cloud": False, "hosts": {"gpu2": {"cards": [card]}}}, tmp_path / "site") as other:
        run = other.playbook("gpufleet.compute.provision", variables={"gpu_pools": pools})
        assert run.rc != 0
        assert "uses vendor VFIO, and on that path Nova gives all VFs of a card one class" in run.output
        assert other.host("gpu2").writes() == []
