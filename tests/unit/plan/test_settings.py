"""Nova's settings and the flavors: the pools' own are taken over, and all else stays."""

import json

import pytest
from unit.plan.cards import Gpu
from unit.plan.world import Host, World, flavor, lines

from ansible_collections.gpufleet.compute.plugins.module_utils._model.cloud import Flavor
from ansible_collections.gpufleet.compute.plugins.module_utils._model.errors import GpuError
from ansible_collections.gpufleet.compute.plugins.module_utils._model.hardware import Function, Libvirt, LibvirtState
from ansible_collections.gpufleet.compute.plugins.module_utils._model.nova import MdevSection, NovaChange, Settings
from ansible_collections.gpufleet.compute.plugins.plugin_utils._plan.report import report_files

A, B = "0000:41:00.0", "0000:c1:00.0"
ALIAS = "pci_passthrough:alias"
TITAN = {"name": "titan", "profile": "passthrough", "cards": "TITAN X", "flavors": [flavor("f", 2)]}
TEN = {"name": "ten", "profile": "A100-10C", "flavors": [flavor("f")]}
NIC = {"address": "0000:5e:00.0", "physical_network": "physnet1"}
AUDIO = {"name": "audio", "vendor_id": "10de", "product_id": "0fb0"}


def titans(*specs, control=None, version="34.0.0"):
    others = [Function("0000:41:00.1", "10de", "0fb0", "040300"), Function("0000:5e:00.0", "15b3", "1017", "020000")]
    host = Host([Gpu("titan", A), Gpu("titan", B)], Settings(device_specs=lines(*specs)), version, others)
    return World(control, gpu1=host)


def decoded(texts):
    return [json.loads(text) for text in texts]


def test_a_fresh_cloud_gets_everything():
    world = titans(NIC)
    world.provision([TITAN | {"traits": ["CUSTOM_OLD"], "numa_policy": "required"}])
    ids = {"vendor_id": "10de", "product_id": "17c2", "resource_class": "CUSTOM_GPU_TITAN"}
    specs = [{"address": address, **ids, "traits": "CUSTOM_OLD"} for address in (A, B)]
    assert decoded(world.gpu1.settings.device_specs) == [NIC, *specs]
    assert decoded(world.control.aliases) == [
        {"name": "titan", **ids, "device_type": "type-PCI", "numa_policy": "required"}
    ]
    assert world.gpu1.settings.aliases == world.control.aliases
    assert (world.gpu1.settings.report_in_placement, world.control.pci_in_placement) == (True, True)
    assert world.control.enabled_filters[-2:] == ("PciPassthroughFilter", "NUMATopologyFilter")
    assert world.specs("f") == {ALIAS: "titan:2"}


def test_a_wide_line_keeps_offering_the_devices_that_are_in_no_pool():
    world = titans({"vendor_id": "10de"})
    world.provision([TITAN | {"cards": A}], pci_in_placement=True)
    assert [(offer.address, offer.resource_class) for offer in world.gpu1.offers] == [
        (A, "CUSTOM_GPU_TITAN"),
        (B, "CUSTOM_PCI_10DE_17C2"),
        ("0000:41:00.1", "CUSTOM_PCI_10DE_0FB0"),
    ]


@pytest.mark.parametrize(
    ("spec", "message"),
    [
        ({"vendor_id": "10de", "physical_network": "net"}, "for net also catches"),
        ({"address": "4*:00.0"}, "not restart"),
    ],
)
def test_a_line_that_cannot_be_taken_over_is_refused(spec, message):
    with pytest.raises(GpuError, match=message):
        titans(spec).plan([TITAN])


def test_a_type_for_all_parents_is_confined_to_the_cards_outside_the_pools():
    settings = Settings(mdev_types=(MdevSection("nvidia-472"),))
    world = World(gpu1=Host([Gpu("a100", A, vf_count=16), Gpu("a100", B, vf_count=16)], settings))
    world.provision([TEN | {"cards": A, "per_card": 2}])
    assert world.capacity() == {"TEN": 2, "VGPU": 16}
    assert {offer.address[:7] for offer in world.gpu1.offers if offer.mdev_type == "nvidia-472"} == {B[:7]}


@pytest.mark.parametrize(
    ("make", "options", "reason"),
    [
        (lambda: titans(control=Settings(aliases=lines(AUDIO))), {}, "the alias audio"),
        (lambda: titans({"product_id": "0fb0"}), {}, "also report 0000:41:00.1"),
        (lambda: titans({"devname": "eth0", "physical_network": "net"}), {}, "has a devname"),
        (lambda: titans(version="25.2.1"), {}, "runs Nova 25.2.1"),
        (titans, {"pci_in_placement": "no"}, "is false"),
    ],
)
def test_pci_in_placement_stays_off_and_a_pool_that_needs_it_is_refused(make, options, reason):
    world = make()
    with pytest.raises(GpuError, match=f"Telling the pools .* stays off because .*{reason}"):
        world.plan([TITAN | {"cards": A}, {"name": "second", "profile": "passthrough", "cards": B}], **options)
    world.provision([TITAN], **options)
    assert (world.gpu1.settings.report_in_placement, world.control.pci_in_placement) == (False, False)


def test_pci_in_placement_can_be_forced_and_says_which_alias_loses():
    world = titans(control=Settings(aliases=lines({"name": "old", "vendor_id": "10de", "product_id": "17c2"})))
    assert "The alias old cannot get the pools' cards" in world.provision([TITAN], pci_in_placement=True)
    assert world.control.pci_in_placement


def test_cards_of_two_ids_share_an_alias_through_their_class():
    world = World(gpu1=Host([Gpu("v100", A)]), gpu2=Host([Gpu("v100d", A)]))
    world.provision([{"name": "v", "profile": "passthrough", "cards": "V100"}])
    assert decoded(world.control.aliases) == [
        {"name": "v", "device_type": "type-PCI", "resource_class": "CUSTOM_GPU_V"}
    ]
    assert world.gpu1.settings.pci_in_placement


def test_a_limit_leaves_other_hosts_aliases_and_never_writes_a_controller_outside_it():
    world = World(gpu1=Host([Gpu("titan", A)]), gpu2=Host([Gpu("t4", A)]))
    pools = [TITAN, {"name": "t4", "profile": "passthrough", "cards": "T4"}]
    world.provision(pools, limit=["gpu1", "ctl1"])
    with pytest.raises(GpuError, match="--limit gpu2,ctl1"):
        world.plan(pools, limit=["gpu2"])
    world.provision(pools, limit=["gpu2", "ctl1"])
    world.provision([pools[0] | {"state": "absent"}, pools[1]], limit=["gpu2", "ctl1"])
    assert [alias["name"] for alias in decoded(world.control.aliases)] == ["titan", "t4"]
    assert (list(world.flavors), world.control.pci_in_placement) == (["f"], False)


@pytest.mark.parametrize("limit", [None, ["gpu2", "ctl1"]])
@pytest.mark.parametrize("first", ["gpu1", "gpu2"])
def test_a_pool_never_spans_both_paths(limit, first):
    gpus = {name: Gpu("a100", A, vf_count=16, vendor_vfio=name == first) for name in ("gpu1", "gpu2")}
    world = World(Settings(pci_in_placement=True), **{name: Host([gpu]) for name, gpu in gpus.items()})
    world.provision([TEN], limit=["gpu1", "ctl1"])
    with pytest.raises(GpuError, match=r"pool ten would .* (path|vendor VFIO)"):
        world.plan([TEN], limit=limit)


@pytest.mark.parametrize("limit", [None, ["gpu2", "ctl1"]])
def test_a_pool_never_spans_two_device_types(limit):
    world, pools = World(gpu1=Host([Gpu("v100", A)]), gpu2=Host([Gpu("t4", A)])), [TITAN | {"cards": "Tesla"}]
    world.provision(pools, limit=["gpu1", "ctl1"])
    with pytest.raises(GpuError, match="type-PF"):
        world.plan(pools, limit=limit)


def test_a_new_host_whose_mechanism_is_hidden_can_join_a_vendor_vfio_pool():
    world = World(gpu1=Host([Gpu("a100", A, vendor_vfio=True)]))
    world.provision([TEN])
    world.hosts["gpu2"] = Host([Gpu("a100", A, vendor_vfio=True)], name="gpu2")
    world.provision([TEN], limit=["gpu2"])
    assert world.capacity() == {"TEN": 8}


def test_a_flavor_loses_its_earlier_gpu_requests_and_keeps_the_rest():
    world = titans(control=Settings(aliases=lines(AUDIO)))
    old = {ALIAS: "gone:1,audio:1", "resources:VGPU": "1", "resources:CUSTOM_GONE": "1", "hw:cpu_policy": "dedicated"}
    world.flavors["f"] = Flavor("f", 2, 4096, 10, old)
    world.provision([TITAN])
    assert world.specs("f") == {ALIAS: "titan:2,audio:1", "hw:cpu_policy": "dedicated"}


@pytest.mark.parametrize(
    ("model", "profile", "version", "specs"),
    [
        ("t4", "T4-4Q", "31.1.0", {"resources:CUSTOM_GPU_P": "2"}),
        ("t4", "T4-4Q", "22.4.0", {"resources:VGPU": "2", "trait:CUSTOM_GPU_P": "required"}),
        (
            "a100",
            "A100-10C",
            "33.0.0",
            {"resources1:CUSTOM_GPU_P": "1", "resources2:CUSTOM_GPU_P": "1", "group_policy": "none"},
        ),
    ],
)
def test_two_mdevs_are_asked_for_as_the_release_can_attach_them(model, profile, version, specs):
    world = World(gpu1=Host([Gpu(model, A)], version=version))
    world.provision([{"name": "p", "profile": profile, "flavors": [flavor("f", 2)]}])
    assert world.specs("f") == specs


@pytest.mark.parametrize(
    ("version", "pool", "vendor_vfio", "cure"),
    [
        ("32.0.0", TEN | {"flavors": [flavor("f", 2)]}, False, r"33 \(2026.1\)"),
        ("22.2.0", TEN, False, "22.2.1"),
        ("23.2.2", TEN | {"resource_class": "CUSTOM_X"}, False, r"24 \(Xena\)"),
        ("30.0.0", TEN, True, r"31 \(2025.1\)"),
        ("30.0.0", TITAN | {"cards": A, "live_migratable": True}, False, r"31 \(2025.1\)"),
        ("31.1.0", TITAN | {"cards": A, "one_time_use": True}, False, r"32 \(2025.2\)"),
    ],
)
def test_what_a_release_would_get_wrong_is_refused_with_the_release_that_cures_it(version, pool, vendor_vfio, cure):
    world = World(gpu1=Host([Gpu("a100", A, vf_count=16, vendor_vfio=vendor_vfio)], version=version))
    with pytest.raises(GpuError, match=f"Nova {version} cannot .* came with {cure}"):
        world.plan([pool])


def test_a_lone_type_has_company_only_until_nova_29():
    world = World(gpu1=Host([Gpu("a100", A)], version="27.5.1"))
    world.provision([TEN])
    assert (len(world.gpu1.settings.mdev_types), world.capacity()) == (2, {"TEN": 4})
    world.gpu1.version = "29.0.0"
    world.provision([TEN])
    assert (len(world.gpu1.settings.mdev_types), world.capacity()) == (1, {"TEN": 4})


@pytest.mark.parametrize(("gpus", "needed"), [(2, False), (4, True), (8, True)])
def test_placements_limits_are_set_only_for_flavors_that_would_stall_it(gpus, needed):
    world = World(gpu1=Host([Gpu("titan", f"0000:{bus:02x}:00.0") for bus in range(1, 9)]))
    pools = [TITAN | {"flavors": [flavor("f", gpus)]}]
    assert bool(report_files(world.plan(pools))["placement.conf"]) == needed
    world.provision(pools)
    assert bool(world.control.placement_limits) == needed


def test_large_bars_widen_the_guest_and_a_split_nvswitch_board_is_warned_of():
    switch = Function("0000:07:00.0", "10de", "22a3", "068000")
    host = Host([Gpu("h100", f"0000:{bus}:00.0") for bus in range(11, 15)], others=[switch])
    world, pool = World(gpu1=host), {"name": "h", "profile": "passthrough", "cards": "H100"}
    four = pool | {"flavors": [flavor("four", 4, ram=262144)]}
    assert "whole board needs them too" in world.provision([four])
    host.configure(NovaChange(device_specs=({"address": switch.address},)))
    assert "NVSwitch" not in world.provision([four])
    assert "split the board" in world.provision([pool | {"flavors": [flavor("one", 1, ram=65536)]}])
    assert world.specs("four") == {ALIAS: "h:4", "hw:maxphysaddr_mode": "passthrough"}
    assert world.specs("one") == {ALIAS: "h:1"}


@pytest.mark.parametrize(
    ("model", "options", "pool"),
    [
        ("ada", {}, {"profile": "RTX6000-Ada-48Q"}),
        ("ada", {"vendor_vfio": True}, {"profile": "RTX6000-Ada-48Q"}),
        ("flex", {"changes": {"bar_bytes": 128 << 30}}, {"profile": "sriov", "cards": "Flex 170", "per_card": 2}),
    ],
)
def test_vgpus_and_vfs_with_large_bars_widen_the_guest(model, options, pool):
    world = World(gpu1=Host([Gpu(model, f"0000:{bus}:00.0", **options) for bus in range(11, 19)]))
    world.provision([{"name": "p", **pool, "flavors": [flavor("small", 8), flavor("large", 8, ram=393216)]}])
    assert ["hw:maxphysaddr_mode" in world.specs(name) for name in ("small", "large")] == [False, True]


def test_mdevs_need_a_nova_that_reads_libvirts_names_for_them():
    def warnings(nova, libvirt):
        changes = {"libvirt": Libvirt(LibvirtState.ANSWERED, version=libvirt)}
        return World(gpu1=Host([Gpu("a100", A)], version=nova, changes=changes)).provision([TEN])

    with pytest.raises(GpuError, match=r"bug 1951656.*libvirt 7\.10\.0.*set gpu_nova_version to 24\.2\.1"):
        warnings("24.1.0", "7.10.0")
    assert "1951656" in warnings("22.4.0", "9.0.0")
    assert "1951656" not in warnings("24.2.1", "9.0.0") + warnings("24.1.0", "7.6.0")
