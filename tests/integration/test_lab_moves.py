"""A server's whole life under real Nova. The settings are written by hand, so none of it needs the collection."""

import pytest

from gpulab import LabError, Site, wait_for
from gpulab.folder import LIBVIRT_URI

TITAN, T4, L40S = "0000:04:00.0", "0000:3b:00.0", "0000:41:00.0"
VF = "0000:41:00.4"
TITAN_ALIAS = 'alias = {"name": "titan", "vendor_id": "10de", "product_id": "17c2", "device_type": "type-PCI"}'
SETTINGS = f"""
[filter_scheduler]
enabled_filters = ComputeFilter,PciPassthroughFilter
pci_in_placement = true
[pci]
report_in_placement = true
{TITAN_ALIAS}
alias = {{"name": "vf", "resource_class": "CUSTOM_VF", "device_type": "type-VF", "live_migratable": "yes"}}
"""
DEVICES = f"""
device_spec = {{"address": "{TITAN}"}}
device_spec = {{"address": "{VF}", "resource_class": "CUSTOM_VF", "managed": "no", "live_migratable": "yes"}}
[devices]
enabled_mdev_types = nvidia-232
[mdev_nvidia-232]
device_addresses = {T4}
"""
# Only the controller and gpu1 know this one.
LOCAL_ALIAS = TITAN_ALIAS.replace('"titan"', '"local"') + "\n"
FLAVORS = {
    "plain": {},
    "titan": {"pci_passthrough:alias": "titan:1"},
    "local": {"pci_passthrough:alias": "local:1"},
    "vf": {"pci_passthrough:alias": "vf:1"},
    "t4": {"resources:VGPU": "1"},
}
CARDS = [
    {"model": "titan-x", "address": TITAN, "driver": ["vfio-pci", "vfio-pci"]},
    {"model": "t4", "address": T4},
    {"model": "l40s", "address": L40S, "vfs": True, "vgpus": [{"type": "L40S-12Q", "parent": VF}]},
]
SITE = {
    "libvirt_version": "10.0.0",
    "qemu_version": "8.2.2",
    "hosts": {
        "ctl1": {"controller": True, "nova_conf": SETTINGS + LOCAL_ALIAS},
        "gpu1": {"cards": CARDS, "nova_conf": SETTINGS + LOCAL_ALIAS + DEVICES},
        "gpu2": {"cards": CARDS, "nova_conf": SETTINGS + DEVICES, "libvirt_version": "10.6"},
    },
}

GPU1, GPU2 = "gpu1.lab.test", "gpu2.lab.test"


@pytest.fixture(scope="module")
def shared_site(tmp_path_factory):
    with Site.up(SITE, tmp_path_factory.mktemp("moves")) as site:
        for name, specs in FLAVORS.items():
            flavor = site.cloud.compute.create_flavor(name=name, vcpus=1, ram=512, disk=1)
            if specs:
                site.cloud.compute.create_flavor_extra_specs(flavor, specs)
        yield site


@pytest.fixture
def site(shared_site):
    """No move may cost a guest its device, or leave a domain behind."""
    yield shared_site
    shared_site.delete(*shared_site.servers())
    for name in ("gpu1", "gpu2"):
        host = shared_site.host(name)
        host.clear_faults()
        host.update_resources()  # Only this frees the PCI devices of a server that was deleted just after a move.
        assert (host.losses(), host.domains()) == ([], [])


def running_on(site):
    return [name for name, host in site.hosts.items() for domain in host.domains() if domain.running]


def booked(site):
    """The providers on which Placement has booked anything, for a server or for a migration."""
    providers = site.cloud.placement.resource_providers()
    usage = {each.name: site.cloud.placement.get(f"/resource_providers/{each.id}/usages").json() for each in providers}
    return {name for name, answer in usage.items() if any(answer["usages"].values())}


def providers(hypervisor, flavor):
    """Where a server of this flavor belongs."""
    suffixes = {"plain": "", "titan": f"_{TITAN}", "vf": f"_{L40S}", "t4": "_pci_0000_3b_00_0"}
    return {hypervisor, hypervisor + suffixes[flavor]}


def devices(site, server):
    return [(gpu.address, gpu.type) for gpu in site.gpus(server)]


def test_nova_and_libvirts_clients_see_the_chosen_versions(site):
    script = f"import libvirt; c = libvirt.openReadOnly({LIBVIRT_URI!r}); print(c.getLibVersion(), c.getVersion())"
    printed = site.host("gpu1").run(["virsh", "-c", LIBVIRT_URI, "version"]).stdout.splitlines()

    assert {"Using library: libvirt 10.0.0", "Running hypervisor: QEMU 8.2.2"} <= set(printed)
    assert site.host("gpu2").run(["python3", "-c", script]).stdout.split() == ["10006000", "8002002"]
    assert [each.hypervisor_version for each in site.cloud.compute.hypervisors(details=True)] == [8002002] * 2


@pytest.mark.parametrize("version", [10.0, "ten", "10"])
def test_a_version_of_another_form_is_refused(tmp_path, version):
    with pytest.raises(LabError, match="gpu1: `qemu_version` must be a version in quotes"):
        Site.up({"cloud": False, "hosts": {"gpu1": {"qemu_version": version}}}, tmp_path / "site")


def test_a_server_migrates_cold_and_a_resize_is_reverted(site):
    server = site.migrate(site.boot("titan", host="gpu1"), host="gpu2")
    assert (server.status, server.hypervisor, devices(site, server)) == ("ACTIVE", GPU2, [(TITAN, None)])
    assert (site.host("gpu1").domains(), booked(site)) == ([], providers(GPU2, "titan"))

    server = site.resize(server, "t4", confirm=False)
    assert (server.status, server.hypervisor, devices(site, server)) == ("VERIFY_RESIZE", GPU1, [(T4, "nvidia-232")])
    assert booked(site) == providers(GPU2, "titan") | providers(GPU1, "t4")

    server = site.revert(server)
    assert (server.status, server.hypervisor, devices(site, server)) == ("ACTIVE", GPU2, [(TITAN, None)])
    assert (running_on(site), booked(site)) == (["gpu2"], providers(GPU2, "titan"))


def test_a_move_that_nova_fails_raises_with_its_reason(site):
    server = site.boot("local", host="gpu1")

    with pytest.raises(LabError, match="does not explicitly request live-migratable devices"):
        site.live_migrate(server)
    with pytest.raises(LabError, match="is still in use"):
        site.evacuate(server)
    assert site.refresh(server) == server
    with pytest.raises(LabError, match="PCI alias local is not defined"):
        site.migrate(server)

    assert (running_on(site), devices(site, server)) == (["gpu1"], [(TITAN, None)])
    assert booked(site) == providers(GPU1, "titan")


def test_a_shelved_server_gives_up_its_gpu_and_needs_one_to_return(site):
    server = site.shelve(site.boot("titan", host="gpu1"))
    assert (server.status, running_on(site), booked(site)) == ("SHELVED_OFFLOADED", [], set())
    assert "titan-shelved" in [image.name for image in site.cloud.image.images()]

    assert site.boot("titan", host="gpu1").status == "ACTIVE"
    with pytest.raises(LabError, match="No valid host"):
        site.unshelve(server, host="gpu1")

    server = site.unshelve(server, host="gpu2")
    assert (server.status, server.hypervisor, devices(site, server)) == ("ACTIVE", GPU2, [(TITAN, None)])
    assert booked(site) == providers(GPU1, "titan") | providers(GPU2, "titan")
    assert "titan-shelved" not in [image.name for image in site.cloud.image.images()]


def test_a_snapshot_stalls_in_its_upload_and_then_serves_a_rebuild(site):
    server = site.boot("t4", host="gpu1")

    with site.host("gpu1").stall("upload") as stall:
        site.snapshot(server, "saved", wait=False)
        stall.wait_until_reached()
        assert site.refresh(server).task_state == "image_uploading"
    site.wait(server)

    (image,) = (image for image in site.cloud.image.images() if image.name == "saved")
    server = site.rebuild(server, image.id)
    assert (image.status, server.status, devices(site, server)) == ("active", "ACTIVE", [(T4, "nvidia-232")])
    assert site.cloud.compute.get_server(server.id).image.id == image.id


def test_a_snapshot_whose_image_is_deleted_raises(site):
    server = site.boot("plain", host="gpu1")

    with site.host("gpu1").stall("upload") as stall:
        site.snapshot(server, "doomed", wait=False)
        stall.wait_until_reached()
        site.cloud.image.delete_image(next(image for image in site.cloud.image.images() if image.name == "doomed"))

    with pytest.raises(LabError, match="createImage of plain failed"):
        site.wait(server)


@pytest.mark.parametrize(
    ("flavor", "held"), [("plain", []), ("t4", [(T4, "nvidia-232")]), ("vf", [(VF, "nvidia-1153")])]
)
def test_a_server_migrates_live(site, flavor, held):
    server = site.boot(flavor, host="gpu1")

    with site.host("gpu1").stall("migration") as stall:
        site.live_migrate(server, wait=False)
        stall.wait_until_reached()
        assert (site.refresh(server).status, running_on(site)) == ("MIGRATING", ["gpu1", "gpu2"])
    server = site.wait(server)

    assert (server.status, server.hypervisor, devices(site, server)) == ("ACTIVE", GPU2, held)
    assert (site.host("gpu1").domains(), booked(site)) == ([], providers(GPU2, flavor))
    definition = site.host("gpu2").run(["virsh", "-c", LIBVIRT_URI, "dumpxml", server.domain]).stdout
    assert f"<nova:name>{flavor}</nova:name>" in definition


def test_a_live_migration_that_fails_at_the_destination_is_rolled_back(site):
    server = site.boot("vf", host="gpu1")
    site.host("gpu2").break_migration(L40S)

    with pytest.raises(LabError, match="VFIO migration is not supported"):
        site.live_migrate(server, host="gpu2")

    assert (running_on(site), site.host("gpu2").domains()) == (["gpu1"], [])
    assert (devices(site, server), booked(site)) == ([(VF, "nvidia-1153")], providers(GPU1, "vf"))
    # Nova 34 rolls back and then sets ERROR all the same.
    assert site.refresh(server).status == "ERROR"
    assert site.reboot(server).status == "ACTIVE"
    site.host("gpu2").clear_faults()
    assert site.live_migrate(server).hypervisor == GPU2


def test_a_live_migration_can_be_aborted(site):
    server = site.boot("t4", host="gpu1")

    with site.host("gpu1").stall("migration") as stall:
        site.live_migrate(server, wait=False)
        stall.wait_until_reached()
        (migration,) = wait_for(lambda: list(site.cloud.compute.server_migrations(server.id)), "the migration")
        site.cloud.compute.abort_server_migration(migration, server.id)
        with pytest.raises(LabError, match="canceled by client"):
            site.wait(server)

    assert (running_on(site), site.host("gpu2").domains()) == (["gpu1"], [])
    assert (devices(site, server), booked(site)) == ([(T4, "nvidia-232")], providers(GPU1, "t4"))


def test_a_paused_server_keeps_its_gpu_and_arrives_paused(site):
    server = site.live_migrate(site.pause(site.boot("t4", host="gpu1")))

    assert (server.status, server.hypervisor, devices(site, server)) == ("PAUSED", GPU2, [(T4, "nvidia-232")])
    assert site.host("gpu2").run(["virsh", "-c", LIBVIRT_URI, "domstate", server.domain]).stdout.strip() == "paused"
    assert (site.unpause(server).status, site.host("gpu2").domains()[0].paused) == ("ACTIVE", False)


@pytest.mark.parametrize(("flavor", "held"), [("titan", [(TITAN, None)]), ("t4", [(T4, "nvidia-232")])])
def test_a_suspended_server_holds_no_device_and_gets_it_back(site, flavor, held):
    host, holders = site.host("gpu1"), "ls -l /proc/[0-9]*/fd 2>/dev/null | grep -c /dev/vfio/ || true"

    server = site.suspend(site.boot(flavor, host="gpu1"))
    assert (server.status, running_on(site), host.run(holders).stdout) == ("SUSPENDED", [], "0\n")
    assert (devices(site, server), booked(site)) == (held, providers(GPU1, flavor))
    assert server.domain in host.run(["virsh", "-c", LIBVIRT_URI, "list", "--all", "--with-managed-save"]).stdout

    server = site.resume(server)
    assert (server.status, running_on(site), host.run(holders).stdout) == ("ACTIVE", ["gpu1"], "1\n")
    assert devices(site, server) == held
    assert f"<nova:name>{flavor}</nova:name>" in host.run(["virsh", "-c", LIBVIRT_URI, "dumpxml", server.domain]).stdout


def test_a_server_whose_mdev_went_while_it_was_suspended_resumes_without_it(site):
    server = site.suspend(site.boot("t4", host="gpu1"))
    site.host("gpu1").run(f"echo 1 >/sys/bus/mdev/devices/{site.gpus(server)[0].uuid}/remove")

    server = site.resume(server)

    assert (server.status, running_on(site), devices(site, server)) == ("ACTIVE", ["gpu1"], [])


def test_servers_are_evacuated_from_a_host_that_is_off(site):
    server, with_mdev = site.boot("titan", host="gpu1"), site.boot("t4", host="gpu1")
    site.fail_host("gpu1")
    assert running_on(site) == []
    assert "UNREACHABLE" in site.playbook([{"hosts": "gpu1", "gather_facts": False, "tasks": [{"ping": None}]}]).output

    with site.host("gpu2").stall("start") as stall:
        site.evacuate(server, host="gpu2", wait=False)
        stall.wait_until_reached()
        assert site.refresh(server).task_state == "rebuild_spawning"
    server = site.wait(server)
    assert (server.status, server.hypervisor, devices(site, server)) == ("ACTIVE", GPU2, [(TITAN, None)])
    assert booked(site) == providers(GPU2, "titan") | providers(GPU1, "titan") | providers(GPU1, "t4")

    # An evacuated server is booked on both hosts, and Nova 34 looks for the source's mdev parent at the destination.
    with pytest.raises(LabError, match=r"Resource Provider \S+ is missing"):
        site.evacuate(with_mdev)

    site.recover_host("gpu1")
    assert [domain.uuid for domain in site.host("gpu1").domains()] == [with_mdev.id]
    assert booked(site) == providers(GPU2, "titan") | providers(GPU1, "t4")
