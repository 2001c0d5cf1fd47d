import re
from dataclasses import replace
from pathlib import Path
from types import SimpleNamespace

import pytest
from unit.audit import board_cases, fix_cases, health_cases, locality_cases, sharing_cases  # noqa: F401 (registers them)
from unit.audit.builders import (
    ALIAS,
    A,
    B,
    a100,
    found,
    mdev,
    passthrough,
    skipped,
    uuid_of,
    v100,
    vendor_vfio,
    verdict,
    vfs,
)
from unit.audit.cases import CASES, V100_SPEC, empty_card, typed, with_flavor, with_section, with_specs

from ansible_collections.gpufleet.compute.plugins.module_utils._cloud.orphans import ended_consumers
from ansible_collections.gpufleet.compute.plugins.module_utils._model.cloud import CloudFacts, Migration
from ansible_collections.gpufleet.compute.plugins.module_utils._model.hardware import Libvirt, LibvirtState
from ansible_collections.gpufleet.compute.plugins.module_utils._model.nova import Service
from ansible_collections.gpufleet.compute.plugins.module_utils._nova_conf import discovery
from ansible_collections.gpufleet.compute.plugins.module_utils._nova_conf.host import Host, Selection
from ansible_collections.gpufleet.compute.plugins.module_utils._nova_conf.state import State
from ansible_collections.gpufleet.compute.plugins.plugin_utils._audit import register
from ansible_collections.gpufleet.compute.plugins.plugin_utils._audit.catalogue import CATALOGUE
from ansible_collections.gpufleet.compute.plugins.plugin_utils._fleet.fleet import Fleet
from ansible_collections.gpufleet.compute.plugins.plugin_utils._fleet.readings import merge, with_cloud
from ansible_collections.gpufleet.compute.plugins.plugin_utils._fleet.scheduling.scheduler import bootable
from ansible_collections.gpufleet.compute.plugins.plugin_utils._fleet.snapshot import HostRecord
from ansible_collections.gpufleet.compute.plugins.plugin_utils._nova.names import AttachmentType

ROOT = Path(__file__).parents[3]
each_case = pytest.mark.parametrize("case", CASES, ids=lambda case: f"{case.id}-{case.build.__name__}")


@each_case
def test_a_fault_gives_one_finding_with_its_cause_and_fix(case):
    (finding,) = found(case.build(True), case.id)
    assert (finding.severity.value, finding.subject) == (case.severity, case.subject)
    assert case.says in f"{finding.cause} {finding.fix}"


@each_case
def test_its_near_miss_is_checked_and_passes(case):
    site = case.build(False)
    assert found(site, case.id) == []
    assert case.id not in skipped(site)


@each_case
def test_a_fix_names_only_playbooks_that_exist(case):
    fixes = " ".join(finding.fix for finding in verdict(case.build(True)).findings)
    assert fixes
    assert set(re.findall(r"gpufleet\.compute\.(\w+)", fixes)) <= {path.stem for path in ROOT.glob("playbooks/*.yml")}


def test_every_id_has_a_rule_and_a_case():
    scopes = (register.on_fleet, register.on_host, register.on_compute, register.on_guest)
    assert {finding_id for scope in scopes for finding_id, _ in scope.rules} == set(CATALOGUE)
    assert {case.id for case in CASES} == set(CATALOGUE)


def busy(build):
    site = build()
    held = {passthrough: {"pci": [A]}, mdev: {"mdevs": vfs(A, 1)}, vendor_vfio: {"pci": vfs(A, 1), "allocated": {A: 1}}}
    site.boot("a", site.flavors[0], status="SHUTOFF", **held[build])
    return site


@pytest.mark.parametrize("build", [passthrough, mdev, vendor_vfio])
@pytest.mark.parametrize(
    ("spoil", "check", "reason"),
    [
        ({"cloud": {"unread": {"providers": "403"}}}, "provider-stale", "403"),
        ({"cloud": {"unread": {"servers": "a cell is down"}, "servers": ()}}, "allocation-orphaned", "a cell is down"),
        ({"cloud": {"unread": {"migrations": "500"}}}, "allocation-orphaned", "500"),
        ({"cloud": {"unread": {"flavors": "500"}}}, "flavor-unschedulable", "500"),
        ({"facts": {"libvirt": Libvirt(LibvirtState.UNREACHABLE, "refused")}}, "mdev-missing", "refused"),
        ({"service": {"error": "Permission denied"}}, "config-invalid", "Permission denied"),
        ({"root": {"name": "other"}}, "capacity-overstated", "no compute node"),
        ({"version": None}, "nova-known-bug", "gpu_nova_version"),
    ],
)
def test_what_cannot_be_read_is_skipped_with_its_reason(build, spoil, check, reason):
    site = replace(busy(build), **spoil)
    assert verdict(site).findings == []
    assert reason in skipped(site)[check]
    assert check not in skipped(busy(build))


def test_hosts_are_still_judged_without_a_cloud():
    site = passthrough()
    site.cards[0] = v100(A, dead=True)
    snapshot = site.snapshot(cloud=None)
    assert [finding.id for finding in verdict(snapshot).findings] == ["card-dead"]
    assert "gpu_cloud" in skipped(snapshot)["provider-stale"]


def test_a_host_outside_the_limit_is_not_unreachable_and_may_serve_any_flavor():
    whole = with_flavor(passthrough(), {ALIAS: "v100:4"}).snapshot()
    limited = replace(whole, hosts=(*whole.hosts, HostRecord("gpu2", is_compute=True, in_run=False)))
    assert found(whole, "flavor-unschedulable")
    assert verdict(limited).findings == []
    assert "every compute host" in skipped(limited)["flavor-unschedulable"]


def _readings():
    """The cloud with no server, with one, with its allocation alone, and with a migration's."""
    idle, running, leaking, moving = passthrough(), busy(passthrough), busy(passthrough), busy(passthrough)
    leaking.servers.clear()
    moving.allocate(uuid_of("move"), B)
    return {"idle": idle, "running": running, "leaking": leaking, "moving": moving}


@pytest.mark.parametrize(
    ("before", "hosts", "after"),
    [
        ("idle", "idle", "running"),  # booted after its host was read
        ("running", "idle", "idle"),  # deleted before
        ("running", "running", "leaking"),  # deleted between Placement and the list of servers
        ("idle", "idle", "leaking"),  # booted and deleted within the run
        ("running", "running", "moving"),  # a move that ended between Placement and the list of migrations
    ],
)
def test_a_server_that_changes_during_the_run_raises_no_alarm(before, hosts, after):
    sites = _readings()
    clouds = [sites[name].snapshot().cloud for name in (before, after)]
    by_now = SimpleNamespace(placement=SimpleNamespace(get=lambda path: {"allocations": {}}))
    ended = ended_consumers(lambda: by_now, clouds[1])
    assert verdict(with_cloud(sites[hosts].snapshot(), *clouds, ended)).findings == []


def test_a_leak_that_lasts_through_the_run_is_found():
    snapshot = _readings()["leaking"].snapshot()
    assert found(with_cloud(snapshot, snapshot.cloud, snapshot.cloud), "allocation-orphaned")
    unread = CloudFacts(unread={"servers": "503"})
    assert "503" in skipped(with_cloud(snapshot, unread, snapshot.cloud))["allocation-orphaned"]


def test_a_domain_that_was_read_in_the_middle_of_a_move_is_not_judged():
    site = passthrough()
    server = site.boot("a", site.flavors[0], [A, B], allocated={A: 1})
    after = site.snapshot().cloud
    assert found(with_cloud(site.snapshot(), after, after), "allocation-mismatch")
    moving = replace(after, migrations=(Migration(uuid_of("move"), server.id, "running"),))
    rebooted = replace(after, servers=(replace(server, updated="earlier"),))
    for before in (moving, rebooted):
        assert verdict(with_cloud(site.snapshot(), before, after)).findings == []


def test_merging_takes_each_host_from_the_run_that_read_it():
    first, second = passthrough(), passthrough(name="gpu2")
    first.cards[0] = v100(A, dead=True)
    one, other = first.snapshot(), second.snapshot(taken="2026-01-02T00:00:00Z")
    # A server came to gpu1 after that host was read.
    first.boot("late", first.flavors[0], [B])
    later = first.snapshot().cloud
    cloud = replace(later, providers=later.providers + other.cloud.providers)
    other = replace(other, cloud=cloud, hosts=(*other.hosts, HostRecord("gpu1", is_compute=True, in_run=False)))
    for order in ([one, other], [other, one]):
        merged = merge(order)
        assert [(finding.id, finding.host) for finding in verdict(merged).findings] == [("card-dead", "gpu1")]
        assert ({host.name for host in merged.hosts}, merged.in_flux) == ({"gpu1", "gpu2", "ctl1"}, (uuid_of("late"),))


@pytest.mark.parametrize(("updated", "expected"), [("2025-12-31T23:00:00Z", 1), ("2026-01-01T01:00:00Z", 0)])
def test_hosts_that_were_read_without_the_cloud_are_not_held_to_later_changes(updated, expected):
    site = passthrough()
    site.boot("a", site.flavors[0], [A, B], updated=updated)
    merged = merge([site.snapshot(cloud=None), site.snapshot(taken="2026-01-02T00:00:00Z", hosts=())])
    assert len(found(merged, "guest-count-mismatch")) == expected


def test_a_gpu_host_that_the_inventory_lacks_is_named():
    snapshot, other = passthrough().snapshot(), mdev(name="gpu2").snapshot()
    wider = replace(snapshot, cloud=replace(snapshot.cloud, providers=snapshot.cloud.providers + other.cloud.providers))
    assert "devices on gpu2" in skipped(wider)["host-unreachable"]
    assert "host-unreachable" not in skipped(snapshot)


@pytest.mark.parametrize("check", ["alias-matches-nothing", "flavor-unschedulable"])
def test_what_only_an_unread_host_could_serve_is_skipped(check):
    snapshot, other = with_specs(passthrough()).snapshot(), passthrough(name="gpu2").snapshot()
    wider = replace(snapshot, cloud=replace(snapshot.cloud, providers=snapshot.cloud.providers + other.cloud.providers))
    assert found(snapshot, check)
    assert not found(wider, check)
    assert "did not read" in skipped(wider)[check]


@pytest.mark.parametrize(
    "site",
    [with_specs(passthrough(), str(V100_SPEC)), with_section(mdev(), [*vfs(A, 3), vfs(A)[3].removeprefix("0000:")])],
)
def test_what_a_refused_line_names_is_not_taken_as_given_up(site):
    assert {finding.id for finding in verdict(site).findings if finding.severity.value == "error"} == {"config-invalid"}
    assert "config-invalid" in skipped(site)["provider-stale"]


@pytest.mark.parametrize(("text", "line"), [("[pci]\n\n  alias = x", 3), ("\ufeff[pci]", 1), ("[pci", 1), (None, None)])
def test_a_file_that_nova_cannot_parse_is_invalid_and_an_unreadable_one_is_not(tmp_path, monkeypatch, text, line):
    conf = tmp_path / "nova.conf"
    if text:
        conf.write_text(text)
    monkeypatch.setattr(discovery, "find_tool", lambda *_: None)
    monkeypatch.setattr(discovery, "_detect", lambda *_: [])
    selection = Selection((Service.COMPUTE,), {Service.COMPUTE: (str(conf),)}, "31.1.0")
    site = passthrough(record={"nova": Host(None, selection).describe(State())})
    assert [finding.subject for finding in found(site, "config-invalid")] == [f"{conf}:{line}"] * bool(text)


def test_a_misspelt_section_is_no_type_to_enable():
    assert not found(typed(mdev(), "mdev_nvidia_471", "device_addresses", vfs(A)[0]), "config-ignored")


def test_no_provider_of_a_present_parent_is_called_stale_on_an_unknown_release():
    site = with_section(empty_card(16, version=None))
    site.boot("a", site.flavors[0], allocated={vfs(A)[10]: 1}, status="SUSPENDED")
    (finding,) = found(site, "capacity-overstated")
    assert f"{vfs(A)[10]}`" in finding.fix
    assert "provider delete" not in finding.fix
    assert not found(site, "provider-stale")
    assert "gpu_nova_version" in skipped(site)["provider-stale"]


@pytest.mark.parametrize("allocated", [{}, {A: 1}])
def test_the_gpu_of_a_stray_domain_is_taken_once(allocated):
    site = vendor_vfio()
    site.boot("a", site.flavors[0], vfs(A, 1), allocated=allocated)
    site.servers.clear()
    assert bootable(Fleet(site.snapshot()).computes[0], site.flavors[0]) == 3


def test_a_domain_that_is_moving_away_is_no_stray():
    site = passthrough()
    site.boot("a", site.flavors[0], [A], hypervisor_hostname="gpu2", task_state="migrating")
    assert verdict(site).findings == []


def test_the_fix_for_max_instances_gives_each_card_all_that_fit():
    site = with_section(mdev(), (*vfs(A), *vfs(B)), max_instances=18)
    site.cards, site.providers = [a100(A), a100(B)], {}
    for address in (*vfs(A), *vfs(B, 2)):
        site.provide(AttachmentType.MDEV, address, "CUSTOM_10C")

    (finding,) = found(site, "capacity-overstated")

    assert f"= {','.join((*vfs(A, 4), *vfs(B, 4)))}`, and remove max_instances" in finding.fix


@pytest.mark.parametrize("is_stuck", [True, False])
def test_a_stuck_migration_does_not_hide_its_server(is_stuck):
    site = passthrough()
    server = site.boot("a", site.flavors[0], [A, B], allocated={A: 1})
    site.cloud["migrations"] = (Migration(uuid_of("move"), server.id, "accepted", is_stuck=is_stuck),)
    snapshot = site.snapshot()

    assert bool(found(with_cloud(snapshot, snapshot.cloud, snapshot.cloud), "guest-count-mismatch")) == is_stuck


def test_a_card_with_mdevs_is_not_also_counted_whole():
    site = with_specs(mdev(), {"address": "*:41:00.0"})

    assert sum(each.deliverable for each in Fleet(site.snapshot()).computes[0].supplies) == 4
    assert [each.id for each in verdict(site).findings] == ["device-offered-twice"]
