"""A domain against its flavor, and a guest against its domain."""

from dataclasses import replace

import pytest
from unit.audit.builders import (
    ALIAS,
    V100_ALIAS,
    V100_CLASS,
    A,
    B,
    a100,
    flavor,
    found,
    lines,
    mdev,
    passthrough,
    skipped,
    uuid_of,
    vendor_vfio,
    vfs,
)

from ansible_collections.gpufleet.compute.plugins.module_utils._model.cloud import Migration
from ansible_collections.gpufleet.compute.plugins.module_utils._model.guest import Access, GuestGpu, GuestView
from ansible_collections.gpufleet.compute.plugins.module_utils._model.hardware import Function
from ansible_collections.gpufleet.compute.plugins.module_utils._model.mechanism import Mechanism
from ansible_collections.gpufleet.compute.plugins.module_utils._model.nova import MdevSection
from ansible_collections.gpufleet.compute.plugins.plugin_utils._nova.names import AttachmentType

COUNT, PROFILE = "guest-count-mismatch", "guest-profile-mismatch"
INSIDE = UNSEEN, DRIVER, LICENCE = "guest-cannot-see-gpu", "guest-driver-missing", "guest-unlicensed"
VF, VF2 = vfs(A, 2)
AUDIO = Function("0000:41:00.1", "10de", "10f0", "040300", "vfio-pci")
NIC = Function("0000:5e:00.2", "15b3", "1018", "020000", "vfio-pci", physfn="0000:5e:00.0")
TWO_GROUPS = {"resources1:CUSTOM_10C": 1, "resources_b:CUSTOM_10C": 1, "group_policy": "none"}


def booted(site, specs, pci=(), mdevs=(), **changes):
    site.boot("vm", flavor("f", specs), pci, mdevs, allocated={}, **changes)
    return site


def raised(site):
    return [finding_id for finding_id in (COUNT, PROFILE, *INSIDE) if found(site, finding_id)]


@pytest.mark.parametrize(
    ("make", "specs", "devices", "expected"),
    [
        (passthrough, {ALIAS: "v100:1"}, {"pci": [A]}, []),
        (passthrough, {ALIAS: "v100:1"}, {"pci": [A, B]}, [COUNT]),
        (passthrough, {ALIAS: "v100:2"}, {"pci": [A]}, [COUNT]),
        (passthrough, {ALIAS: "v100:1, v100:1"}, {"pci": [A, B]}, []),
        (passthrough, {ALIAS: "v100:1"}, {}, [COUNT]),
        (passthrough, {}, {"pci": [A]}, [COUNT]),
        (passthrough, {}, {}, []),
        (passthrough, {f"resources:{V100_CLASS}": 1}, {}, [COUNT]),
        (passthrough, {"resources:CUSTOM_LICENCE": 1}, {}, []),
        (passthrough, {ALIAS: "v100:1", f"resources:{V100_CLASS}": 1}, {"pci": [A]}, []),
        (passthrough, {"resources:VGPU": 1}, {"pci": [A]}, [PROFILE]),
        (mdev, {"resources:CUSTOM_10C": 1}, {"mdevs": [VF]}, []),
        (mdev, {"resources:CUSTOM_10C": 1}, {}, [COUNT]),
        (mdev, {"resources:CUSTOM_10C": 1}, {"mdevs": [VF, VF2]}, [COUNT]),
        (mdev, {"resources:CUSTOM_10C": 0}, {}, []),
        (mdev, TWO_GROUPS, {"mdevs": [VF, VF2]}, []),
        (mdev, TWO_GROUPS, {"mdevs": [VF]}, [COUNT]),
        (mdev, {"resources:VGPU": 1}, {"mdevs": [VF]}, [PROFILE]),
        (vendor_vfio, {ALIAS: "20c:2"}, {"pci": vfs(B, 2)}, []),
        (vendor_vfio, {ALIAS: "20c:2"}, {"pci": vfs(A, 2)}, [PROFILE]),
        (vendor_vfio, {ALIAS: "20c:1"}, {"pci": vfs(A, 2)}, [COUNT, PROFILE]),
        (vendor_vfio, {ALIAS: "20c:1"}, {"pci": [VF, *vfs(B, 1)]}, [COUNT]),
        (vendor_vfio, {ALIAS: "10c:1,20c:1"}, {"pci": [*vfs(B, 1), VF]}, []),
        (vendor_vfio, {ALIAS: "10c:1,20c:1"}, {"pci": vfs(A, 2)}, [PROFILE]),
    ],
)
def test_a_domain_is_compared_with_its_flavor(make, specs, devices, expected):
    assert raised(booted(make(), specs, **devices)) == expected


def test_the_finding_names_the_server_the_devices_and_the_command():
    (finding,) = found(booted(passthrough(), {ALIAS: "v100:1"}, [A, B]), COUNT)

    assert (finding.subject, finding.host, finding.cards) == ("vm", "gpu1", (A, B))
    assert f"1 of the alias v100, and its domain instance-00000001 holds 2: Tesla V100 at {A} and" in finding.cause
    assert f"openstack server reboot --hard --wait {uuid_of('vm')}" in finding.fix


@pytest.mark.parametrize(("version", "blamed"), [("31.1.0", True), ("33.0.0", False)])
def test_a_release_that_attaches_one_of_several_mdevs_is_blamed(version, blamed):
    (finding,) = found(booted(mdev(version=version), TWO_GROUPS, mdevs=[VF]), COUNT)

    assert ("only one provider" in finding.fix) is blamed


def test_the_servers_own_copy_counts_and_not_todays_flavor():
    site = passthrough()
    site.boot("vm", flavor("g1", {ALIAS: "v100:2"}), [A, B])

    assert raised(site) == []


@pytest.mark.parametrize(
    "state",
    [
        *({"status": status} for status in ("BUILD", "MIGRATING", "VERIFY_RESIZE", "SUSPENDED", "SOFT_DELETED")),
        {"task_state": "deleting"},
        {"hypervisor_hostname": "gpu2"},
    ],
)
def test_a_server_that_is_not_at_rest_here_raises_no_alarm(state):
    assert raised(booted(passthrough(), {ALIAS: "v100:1"}, **state)) == []


def test_a_migration_excuses_a_server_and_being_stopped_does_not():
    site = booted(passthrough(), {ALIAS: "v100:1"}, status="SHUTOFF")
    assert raised(site) == [COUNT]

    site.cloud = {"migrations": (Migration(uuid_of("move"), uuid_of("vm"), "running"),)}
    assert raised(site) == []


@pytest.mark.parametrize("aliases", ["v100:1", "v100:1,audio:1", "v100:1,nic:1,audio:1"])
def test_ports_and_audio_functions_are_no_gpus(aliases):
    site = passthrough(others=[AUDIO, NIC])
    site.define(
        V100_ALIAS,
        {"name": "audio", "vendor_id": "10de", "product_id": "10F0"},
        {"name": "nic", "vendor_id": "15b3", "product_id": "1018"},
    )
    booted(site, {ALIAS: aliases}, [A, AUDIO.address, NIC.address])

    assert raised(site) == []
    assert not {COUNT, PROFILE} & set(skipped(site))


@pytest.mark.parametrize(
    ("specs", "devices", "check"),
    [
        ({ALIAS: "forgotten:1"}, [NIC.address], COUNT),
        ({ALIAS: "forgotten:1"}, [A], PROFILE),
        ({ALIAS: "v100:1"}, ["0000:77:00.0"], COUNT),
        ({"accel:device_profile": "gpu"}, [A], COUNT),
    ],
)
def test_what_cannot_be_known_is_skipped(specs, devices, check):
    site = booted(passthrough(others=[NIC]), specs, devices)

    assert raised(site) == []
    assert check in skipped(site)


def test_a_lost_mdev_still_counts():
    site = booted(mdev(), {"resources:CUSTOM_10C": 1}, mdevs=["lost"])

    assert raised(site) == []
    assert "gone" in skipped(site)[PROFILE]


@pytest.mark.parametrize(("product", "expected"), [("1DB4", []), ("20f1", [PROFILE])])
def test_a_card_that_nova_no_longer_offers_is_judged_by_its_ids(product, expected):
    site = passthrough()
    site.configure(device_specs=())
    site.define({**V100_ALIAS, "product_id": product, "resource_class": "CUSTOM_OLD", "live_migratable": "yes"})

    assert raised(booted(site, {ALIAS: "v100:1"}, [A])) == expected


@pytest.mark.parametrize(("held", "expected"), [(A, []), (B, [PROFILE])])
def test_an_alias_can_tell_cards_apart_by_a_trait(held, expected):
    site = passthrough()
    site.configure(device_specs=lines({"address": A, "traits": "fast"}, {"address": B}))
    site.configure_control(pci_in_placement=False)
    site.define({**V100_ALIAS, "traits": "fast"})
    booted(site, {ALIAS: "v100:1"}, [held])

    assert raised(site) == expected
    assert all("pci_in_placement = true" in finding.fix for finding in found(site, PROFILE))


def test_a_gpu_that_fits_two_requests_leaves_room_for_one_that_fits_one():
    site = passthrough()
    site.configure(device_specs=lines({"address": A, "traits": "fast"}, {"address": B}))
    site.define(V100_ALIAS, {**V100_ALIAS, "name": "fast", "traits": "fast"})

    assert raised(booted(site, {ALIAS: "v100:1,fast:1"}, [A, B])) == []


@pytest.mark.parametrize(
    ("traits", "held", "expected"),
    [
        ({"trait:CUSTOM_FAST": "required"}, [VF], []),
        ({"trait:CUSTOM_FAST": "required"}, [VF2], [PROFILE]),
        ({"trait:CUSTOM_FAST": "forbidden"}, [VF], [PROFILE]),
        ({"trait:CUSTOM_FAST": "forbidden"}, [VF2], []),
        ({"trait:CUSTOM_RACK_THAT_WAS_RENAMED": "required"}, [VF2], []),
        ({"resources1:CUSTOM_10C": 1, "trait1:CUSTOM_FAST": "required"}, [VF, VF2], []),
        ({"resources1:CUSTOM_10C": 1, "trait1:CUSTOM_FAST": "required"}, vfs(A, 3)[1:], [PROFILE]),
    ],
)
def test_traits_tell_mdevs_apart(traits, held, expected):
    site = mdev()
    site.provide(AttachmentType.MDEV, VF, "CUSTOM_10C", traits=("CUSTOM_FAST",))

    assert raised(booted(site, {"resources:CUSTOM_10C": 1, **traits}, mdevs=held)) == expected


@pytest.mark.parametrize(("held", "expected"), [(VF, []), (VF2, [PROFILE])])
def test_a_release_that_puts_the_first_type_on_every_vf_is_caught(held, expected):
    site = mdev(version="21.2.4")
    site.configure(mdev_types=(MdevSection("nvidia-471", (VF,)), MdevSection("nvidia-472", (VF2,))))

    assert raised(booted(site, {"resources:VGPU": 1}, mdevs=[held])) == expected


def test_a_vf_of_the_right_class_with_another_type_is_caught():
    site = vendor_vfio()
    site.cards[1] = a100(B, dict.fromkeys(vfs(B, 2), "nvidia-471"), Mechanism.VENDOR_VFIO)

    (finding,) = found(booted(site, {ALIAS: "20c:1"}, vfs(B, 1)), PROFILE)
    assert "holds GRID A100-10C" in finding.cause


WORKING = GuestGpu("0000:00:05.0", "10de:20f1", "nvidia", "GRID A100-10C", 10240, "Licensed (Expiry: 2030-1-1)")
BARE = GuestGpu("0000:00:05.0", "10de:20f1")


def entered(*gpus, access=Access.SSH, **changes):
    view = replace(GuestView(access, gpus=gpus, driver_version="550.90.07"), **changes)
    return booted(mdev(), {"resources:CUSTOM_10C": 1}, mdevs=[VF]).snapshot(guests={uuid_of("vm"): view})


@pytest.mark.parametrize(
    ("gpus", "changes", "expected"),
    [
        ([WORKING], {}, []),
        ([], {}, [UNSEEN]),
        ([WORKING, WORKING], {}, [UNSEEN]),
        ([replace(WORKING, pci_id="10de:1eb8")], {}, [UNSEEN]),
        ([BARE], {"driver_version": None}, [DRIVER]),
        ([replace(BARE, driver="nouveau")], {"driver_version": None}, [DRIVER]),
        ([replace(BARE, driver="vfio-pci")], {"driver_version": None}, []),
        ([replace(BARE, driver="nvidia")], {"driver_version": None}, []),
        ([replace(BARE, driver="nvidia")], {"driver_version": None, "driver_error": "No devices were found"}, [DRIVER]),
        ([replace(BARE, driver="nvidia")], {}, [DRIVER]),
        ([replace(WORKING, licence="Unlicensed (Unrestricted)")], {}, [LICENCE]),
        ([replace(WORKING, licence=None)], {}, []),
        ([BARE], {"access": Access.CONSOLE}, []),
        ([replace(WORKING, licence="Unlicensed")], {"access": Access.CONSOLE}, []),
        ([], {"access": Access.CONSOLE}, [UNSEEN]),
    ],
)
def test_a_guest_is_compared_with_its_domain(gpus, changes, expected):
    assert raised(entered(*gpus, **changes)) == expected


@pytest.mark.parametrize(
    ("pci_id", "driver"), [("10de:20f1", "NVIDIA's vGPU guest driver"), ("1002:5046", "the GPU's")]
)
def test_the_driver_to_install_is_that_of_the_gpu_that_lacks_one(pci_id, driver):
    site = booted(mdev(), {"resources:CUSTOM_10C": 1}, mdevs=[VF])
    site.facts["vgpu_driver"] = "535.161.05"
    site.guests[uuid_of("vm")] = GuestView(Access.SSH, gpus=(WORKING, GuestGpu("0000:00:06.0", pci_id)))

    (finding,) = found(site, DRIVER)

    assert f"install {driver}" in finding.fix


def test_only_what_was_seen_inside_a_guest_passes():
    def left_out(snapshot):
        return [check for check in INSIDE if check in skipped(snapshot)]

    assert left_out(booted(mdev(), {"resources:CUSTOM_10C": 1}, mdevs=[VF])) == list(INSIDE)
    assert left_out(entered(error="No route to host")) == list(INSIDE)
    assert left_out(entered(replace(BARE, driver="nvidia"), driver_version=None)) == [LICENCE]
    assert left_out(entered(WORKING)) == []


def test_a_server_in_error_is_judged_whether_or_not_it_runs():
    site = booted(passthrough(), {ALIAS: "v100:1"}, [A, B], status="ERROR")
    assert raised(site) == [COUNT]

    site.domains = [replace(site.domains[0], running=False)]
    assert raised(site) == [COUNT]


@pytest.mark.parametrize(("status", "expected"), [("ACTIVE", [COUNT]), ("SHUTOFF", []), ("BUILD", [])])
def test_a_running_server_needs_a_domain(status, expected):
    site = booted(passthrough(), {ALIAS: "v100:1"}, status=status)
    site.domains.clear()

    assert raised(site) == expected


def test_a_wrong_device_type_is_no_fault_of_an_earlier_guest():
    site = passthrough()
    site.define({**V100_ALIAS, "device_type": "type-PF"})

    assert raised(booted(site, {ALIAS: "v100:1"}, [A])) == []


def test_a_vf_is_not_the_whole_card_that_has_the_same_ids():
    site = vendor_vfio()
    site.configure(device_specs=lines({"address": VF}, {"address": B, "product_id": "20f1"}))
    site.define({"name": "whole", "vendor_id": "10de", "product_id": "20f1", "device_type": "type-PF"})

    assert raised(booted(site, {ALIAS: "whole:1"}, [VF])) == [PROFILE]


@pytest.mark.parametrize(("devices", "count"), [([], 1), ([A], 0)])
def test_a_running_server_of_cyborg_needs_a_device(devices, count):
    site = passthrough()
    site.boot("a", flavor("accel", {"accel:device_profile": "one"}), devices, allocated={})

    assert len(found(site, "guest-count-mismatch")) == count
