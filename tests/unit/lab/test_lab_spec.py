import pytest

from gpulab import LabError, spec
from gpulab.address import Address
from gpulab.folder import SOURCE_ROOT
from gpulab.kernel.boot import boot

SITES = sorted(path for path in (SOURCE_ROOT / "sites").glob("*.yml") if not path.stem.endswith("-pools"))


def host_with(*cards, **settings):
    return spec.parse({"cloud": False, "hosts": {"gpu1": {"cards": list(cards), **settings}}}).hosts["gpu1"]


@pytest.mark.parametrize("path", SITES, ids=lambda path: path.name)
def test_every_example_site_boots_with_all_its_cards(path):
    for host in spec.parse(spec.read(path)).hosts.values():
        assert {str(card.address) for card in host.cards} <= set(boot(host).functions)


def test_defaults():
    host = host_with({"model": "a100", "address": ["41:00.0", "10000:C1:00.0"], "vfs": True})

    assert (host.hostname, host.compute, host.controller, host.nvidia_smi) == ("gpu1.lab.test", True, False, True)
    assert [(str(card.address), card.vfs) for card in host.cards] == [("0000:41:00.0", 16), ("10000:c1:00.0", 16)]


def test_a_host_without_vgpu_cards_has_no_vgpu_driver():
    host = host_with({"model": "titan-x", "address": "04:00.0"})

    assert not host.vgpu_driver
    assert not host.nvidia_smi


@pytest.mark.parametrize(
    ("card", "message"),
    [
        ({"model": "t4", "adress": "3b:00.0"}, "unknown key 'adress'. Did you mean 'address'?"),
        ({"model": "a1000", "address": "3b:00.0"}, "unknown model 'a1000'. Did you mean 'a100'?"),
        ({"model": "t4"}, "needs an `address`"),
        ({"model": "t4", "address": 2460.0}, "Put it in quotes"),
        ({"model": "t4", "address": "3b:00"}, "is not a PCI address"),
        ({"model": "t4", "address": "3b:00.0", "dead": "yes"}, "`dead` must be true or false"),
        ({"model": "v100", "address": "3b:00.0", "vfs": True}, "the v100 has no VFs"),
        ({"model": "t4", "address": "3b:00.0", "mdevs": ["T4-3Q"]}, "unknown t4 type 'T4-3Q'"),
        ({"model": "t4", "address": ["3b:00.0", "3B:00.0"]}, "two devices have the address 0000:3b:00.0"),
        ({"model": "t4", "address": "3b:00.0", "mdevs": ["T4-16Q", "T4-16Q"]}, "no room for an mdev of GRID T4-16Q"),
        ({"model": "a100", "address": "41:00.0", "mdevs": ["A100-10C"]}, "needs `vfs: true`"),
        ({"model": "a100", "address": "41:00.0", "vfs": 17}, "the kernel refuses"),
        ({"model": "t4", "address": "3b:00.0", "driver": "vfio"}, "unknown driver 'vfio'"),
        ({"model": "t4", "address": "3b:00.0", "iommu_group_of": "99:00.0"}, "has no device at 0000:99:00.0"),
        ({"model": "t4", "address": "3b:00.0", "mechanism": "vendor-vfio"}, "has no choice of `mechanism`"),
        ({"model": "l40s", "address": "41:00.0", "mdevs": ["L40S-8Q"]}, "takes `vgpus`"),
        ({"model": "l40s", "address": "41:00.0", "vgpus": ["L40S-8Q"]}, "needs `vfs: true`"),
        ({"model": "a40", "address": "41:00.0", "mig": True}, "the a40 has no MIG mode"),
        ({"model": "a100", "address": "41:00.0", "mig": ["3g.20gb:2"]}, "Choose from: 0, 4"),
        ({"model": "a100", "address": "41:00.0", "mig": ["7g.40gb", "1g.5gb"]}, "no room for a 1g.5gb instance"),
        ({"model": "a100", "address": "41:00.0", "mixed_sizes": True}, "has no mixed-size mode"),
    ],
)
def test_a_bad_card_is_refused(card, message):
    with pytest.raises(LabError, match="gpu1") as raised:
        boot(host_with(card))

    assert message in str(raised.value)


@pytest.mark.parametrize(
    ("document", "message"),
    [
        (None, "expected a mapping"),
        ({"cloud": False}, "names no host"),
        ({"hosts": {"gpu1": None}}, "needs a host with `controller: true`"),
        ({"cloud": False, "hosts": {"../gpu1": None}}, "may hold only letters"),
        ({"cloud": False, "hosts": {"gpu1": {"packaging": "suse"}}}, "Choose from: debian, rdo"),
        ({"cloud": False, "hosts": {"gpu1": {"files": {"etc/motd": ""}}}}, "absolute paths"),
    ],
)
def test_a_bad_site_is_refused(document, message):
    with pytest.raises(LabError, match=message):
        spec.parse(document)


def test_vf_addresses_carry_into_the_next_slot():
    assert [str(Address.parse("b1:00.0").plus(offset)) for offset in (4, 14)] == ["0000:b1:00.4", "0000:b1:01.6"]
