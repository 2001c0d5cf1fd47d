"""What repair would do about spoilt sites. The Molecule scenarios carry such repairs out."""

from dataclasses import replace

import pytest
from unit.audit.builders import V100_CLASS, A, B, a100, mdev, passthrough, skipped, uuid_of, v100, vfs

from ansible_collections.gpufleet.compute.plugins.module_utils._model.cloud import Hypervisor, Migration, fence_consumer
from ansible_collections.gpufleet.compute.plugins.module_utils._model.errors import GpuError
from ansible_collections.gpufleet.compute.plugins.module_utils._model.hardware import Domain, Libvirt, LibvirtState
from ansible_collections.gpufleet.compute.plugins.module_utils._model.layout import CardLayout, Layout, Mdev, Use
from ansible_collections.gpufleet.compute.plugins.module_utils._model.mechanism import Mechanism
from ansible_collections.gpufleet.compute.plugins.module_utils._model.nova import MdevSection, NovaHost
from ansible_collections.gpufleet.compute.plugins.module_utils._model.quarantine import Peer, Quarantined
from ansible_collections.gpufleet.compute.plugins.plugin_utils._ansible.terminal import Terminal
from ansible_collections.gpufleet.compute.plugins.plugin_utils._audit.engine import judge
from ansible_collections.gpufleet.compute.plugins.plugin_utils._fleet.fleet import Fleet
from ansible_collections.gpufleet.compute.plugins.plugin_utils._nova.names import AttachmentType
from ansible_collections.gpufleet.compute.plugins.plugin_utils._repair import report
from ansible_collections.gpufleet.compute.plugins.plugin_utils._repair.plan import parse_selection, plan_repairs
from ansible_collections.gpufleet.compute.plugins.plugin_utils._repair.repairs import HostRepairs
from ansible_collections.gpufleet.compute.plugins.plugin_utils._steps.cloud import EndLeftoverPause, ReleaseAllocations
from ansible_collections.gpufleet.compute.plugins.plugin_utils._steps.nova import Pause
from ansible_collections.gpufleet.compute.plugins.plugin_utils._steps.target import ComputeService

ALL = ("card-dead", "mdev-missing", "mdev-stranded", "provider-stale", "allocation-orphaned")
TEN_C, TWENTY_C = "nvidia-471", "nvidia-472"
VFS = vfs(A)


def plan(site, selection=ALL, **changes):
    fleet = Fleet(site.snapshot(**changes))
    return plan_repairs(fleet, judge(fleet).findings, selection)


def repairs(site, selection=ALL, **changes):
    return plan(site, selection, **changes).hosts.get("gpu1", HostRepairs())


def shown(lines):
    terminal = Terminal(no_log=True)
    terminal.show(lines)
    return "\n".join(terminal.lines)


def obstacles(site, finding_id, **changes):
    planned = plan(site, **changes).repairs
    return " ".join(text for each in planned if each.finding.id == finding_id for text in each.obstacles)


def values(entries, key):
    return [getattr(entry, key) for entry in entries]


def names(site, *addresses):
    return [site.providers[address].name for address in addresses]


def save(site, *mdevs):
    site.facts["saved_layout"] = Layout((CardLayout(A, Use.VGPU, sriov=True, mdevs=mdevs),))


def phantoms():
    """All 16 VFs are offered. A guest has the first mdev, and the other three are idle."""
    site = mdev()
    site.configure(mdev_types=(MdevSection(TEN_C, VFS, "CUSTOM_10C"),))
    for address in VFS:
        site.provide(AttachmentType.MDEV, address, "CUSTOM_10C")
    site.boot("guest", site.flavors[0], mdevs=VFS[:1])
    return site


def narrowed():
    """Nova is told of four VFs, and has left two more providers behind."""
    site = mdev()
    for address in VFS[4:6]:
        site.provide(AttachmentType.MDEV, address, "CUSTOM_10C", traits=("CUSTOM_FAST",))
    return site


def rebooted():
    """Two stopped guests of one name have lost their mdevs."""
    site = mdev()
    site.cards = [a100(A)]
    for number, address in enumerate(VFS[:2]):
        site.boot(f"twin{number}", site.flavors[0], mdevs=[address], status="SHUTOFF")
    site.servers = [replace(server, name="twin") for server in site.servers]
    return site


def leaking():
    site = passthrough()
    site.allocate(uuid_of("gone"), A)
    return site


def dying():
    site = passthrough()
    site.cards[0] = v100(A, dead=True)
    return site


SPOILT = dict(zip(ALL, (dying, rebooted, phantoms, narrowed, leaking), strict=True))


@pytest.mark.parametrize("site", [passthrough, mdev])
def test_a_healthy_site_gets_no_steps(site):
    healthy = plan(site())
    assert (healthy.steps, healthy.quarantines) == ({}, False)
    assert shown(report.remainder(healthy)) == "Left for a person: nothing."


@pytest.mark.parametrize("finding_id", ALL)
def test_a_finding_is_repaired_only_when_it_is_selected_and_reported(finding_id):
    site = SPOILT[finding_id]()
    chosen, passed_over = plan(site, [finding_id]), plan(site, set(ALL) - {finding_id})
    accepted = plan_repairs(Fleet(site.snapshot()), [], ALL)

    assert chosen.steps or chosen.quarantines
    assert not any(each.steps or each.quarantines for each in (passed_over, accepted))
    assert f"gpu_repair_findings does not name {finding_id}." in shown(report.preview(passed_over))


@pytest.mark.parametrize("finding_id", ALL)
def test_a_host_outside_the_limit_is_left_alone(finding_id):
    site = SPOILT[finding_id]()
    site.record["in_run"] = False
    assert (plan(site).steps, plan(site).quarantines) == ({}, False)


@pytest.mark.parametrize(
    "typed", [["mdev-missing", "card-dead"], [" MDEV_missing,card-dead\r\n"], ["card-dead  mdev-missing"]]
)
def test_ids_are_taken_as_people_type_them(typed):
    assert parse_selection(typed) == {"mdev-missing", "card-dead"}


@pytest.mark.parametrize(
    ("typed", "message"),
    [
        ("providers-stale", "Did you mean provider-stale"),
        ("iommu-off", "has no repair. Use card-dead"),
        ("all", "Use "),
    ],
)
def test_other_ids_are_refused(typed, message):
    with pytest.raises(GpuError, match=message):
        parse_selection([typed])


# Stranded mdevs


def test_each_idle_mdev_is_fenced_removed_and_unfenced():
    site = phantoms()
    found = repairs(site)
    assert values(found.remove, "uuid") == [uuid_of(address) for address in VFS[1:4]]
    assert found.fence == found.unfence == names(site, *VFS[1:4])


def test_the_mdev_of_a_server_that_is_building_stays():
    site = phantoms()
    site.allocate(uuid_of("building"), VFS[1])
    assert values(repairs(site, ["mdev-stranded"]).remove, "parent") == list(VFS[2:4])


def test_an_offered_mdev_that_cannot_be_fenced_stays():
    site = phantoms()
    del site.providers[VFS[1]]
    assert values(repairs(site).remove, "parent") == list(VFS[2:4])
    assert "cannot be fenced" in obstacles(site, "mdev-stranded")


def test_an_mdev_that_nova_does_not_hand_out_goes_from_beside_a_guest_without_a_fence():
    site = mdev()
    mdevs = (Mdev(uuid_of(A), TEN_C, A), Mdev(uuid_of("other"), TWENTY_C, A))
    site.cards = [a100(A, mechanism=Mechanism.PF_MDEV, vfs=(), mdevs=mdevs)]
    site.configure(mdev_types=(MdevSection(TEN_C, (A,), "CUSTOM_10C"),))
    site.providers.clear()
    site.provide(AttachmentType.MDEV, A, "CUSTOM_10C", 4)
    site.boot("guest", site.flavors[0], mdevs=[A])
    assert (values(repairs(site).remove, "uuid"), repairs(site).fence) == ([uuid_of("other")], [])


def test_a_pools_mdev_that_waits_for_the_deployer_stays():
    site = mdev()
    site.configure(mdev_types=(MdevSection(TEN_C, VFS[:2], "CUSTOM_10C"),))
    save(site, Mdev(uuid_of(VFS[2]), TEN_C, VFS[2]))
    assert values(repairs(site).remove, "parent") == [VFS[3]]
    assert "belongs to a pool" in obstacles(site, "mdev-stranded")


def test_no_mdev_goes_from_a_card_that_cyborg_offers_too():
    site = phantoms()
    site.providers["cyborg"] = replace(site.providers[VFS[9]], uuid=uuid_of("cyborg"), name=f"gpu1_{A}")
    assert repairs(site).remove == []
    assert "Another service" in obstacles(site, "mdev-stranded")


def test_no_mdev_goes_without_the_cloud():
    site = mdev()
    site.configure(mdev_types=(MdevSection(TEN_C, VFS[:2], "CUSTOM_10C"),))
    assert repairs(site).remove
    assert repairs(site, cloud=None) == HostRepairs()
    assert "gpu_cloud is not set" in obstacles(site, "mdev-stranded", cloud=None)


def test_fences_that_are_there_already_are_looked_at_whatever_is_selected():
    site = mdev()
    site.allocate(fence_consumer(site.providers[VFS[0]].uuid), VFS[0])
    site.providers[VFS[0]] = replace(site.providers[VFS[0]], fenced=True)
    assert repairs(site, []) == HostRepairs(unfence=names(site, VFS[0]))


@pytest.mark.parametrize("finding_id", ["mdev-stranded", "provider-stale", "mdev-missing"])
@pytest.mark.parametrize("doubt", ["stale", "restart_pending", "release"])
def test_nothing_rests_on_settings_that_nova_may_not_run_with(finding_id, doubt):
    site = SPOILT[finding_id]()
    if doubt == "release":
        site.record["nova"] = NovaHost(services=site.snapshot().hosts[0].nova.services)
    else:
        site.service[doubt] = True
    assert repairs(site) == HostRepairs()
    reason = obstacles(site, finding_id) or skipped(site)[finding_id]
    assert ("gpu_nova_version" if doubt == "release" else "restart nova-compute") in reason


@pytest.mark.parametrize("finding_id", ["mdev-stranded", "provider-stale", "mdev-missing"])
def test_nothing_rests_on_settings_that_nova_refuses(finding_id):
    site = SPOILT[finding_id]()
    site.configure(device_specs=("{'vendor_id': '10de'}",))
    assert repairs(site) == HostRepairs()


# Missing mdevs


def test_each_lost_mdev_comes_back_once_on_its_allocated_parent():
    expected = [Mdev(uuid_of(vf), TEN_C, vf) for vf in VFS[:2]]
    assert repairs(rebooted()).create == expected


def test_without_the_cloud_only_the_saved_layout_tells_where():
    site = rebooted()
    save(site, Mdev(uuid_of(VFS[1]), TEN_C, VFS[1]))
    assert values(repairs(site, cloud=None).create, "parent") == [VFS[1]]


def test_the_parent_is_never_guessed():
    site = rebooted()
    site.provide(AttachmentType.MDEV, VFS[0], "CUSTOM_10C")
    assert values(repairs(site).create, "parent") == [VFS[1]]
    assert "Neither a saved layout nor an allocation" in obstacles(site, "mdev-missing")


def test_a_guest_does_not_get_a_type_that_was_configured_after_it_booted():
    site = rebooted()
    site.configure(mdev_types=(MdevSection(TWENTY_C, VFS[:2], "CUSTOM_20C"),))
    assert repairs(site).create == []
    assert "changed after the server got it" in obstacles(site, "mdev-missing")


def test_one_that_has_no_place_does_not_hold_up_the_others():
    site = rebooted()
    site.cards = [a100(A, mdevs=(Mdev(uuid_of("squatter"), TEN_C, VFS[0]),))]
    assert values(repairs(site).create, "parent") == [VFS[1]]
    assert "a VF holds one" in obstacles(site, "mdev-missing")


@pytest.mark.parametrize(
    ("card", "reason"), [(a100(A, dead=True), "is dead"), (a100(A, None, Mechanism.HIDDEN, vfs=()), "is no GPU or VF")]
)
def test_none_is_created_on_a_card_that_cannot_take_it(card, reason):
    site = rebooted()
    site.cards = [card]
    assert repairs(site).create == []
    assert reason in obstacles(site, "mdev-missing")


# Placement


def test_stale_providers_go_and_their_traits_are_put_on_record():
    site = narrowed()
    assert repairs(site).retire == names(site, *VFS[4:6])
    assert f"{site.providers[VFS[4]].name} with CUSTOM_FAST" in shown(report.intentions(plan(site)))


def test_the_service_pauses_for_a_deletion_and_a_pause_that_was_left_ends():
    service = ComputeService(compute_id=uuid_of("gpu1"))
    paused = Hypervisor(uuid_of("gpu1"), "gpu1", "gpu1", enabled=False, paused=True)
    assert [step.pause for step in plan(narrowed()).steps["gpu1"]] == [Pause(service=service)]
    assert plan(mdev(cloud={"hypervisors": (paused,)})).steps == {
        "gpu1": (EndLeftoverPause(pause=Pause(service=service, is_left_over=True)),)
    }
    assert repairs(mdev(cloud={"hypervisors": (replace(paused, paused=False),)})) == HostRepairs()


def test_a_stale_provider_that_is_allocated_stays_and_is_listed():
    site = narrowed()
    server = site.boot("guest", site.flavors[0], allocated={VFS[4]: 1})
    assert repairs(site).retire == names(site, VFS[5])
    assert f"Not repaired: {site.providers[VFS[4]].name} is allocated to {server.id}." in shown(
        report.preview(plan(site))
    )


def test_an_orphan_is_released_on_this_host_only():
    assert plan(leaking()).steps == {"gpu1": (ReleaseAllocations(consumers=(uuid_of("gone"),), root=uuid_of("gpu1")),)}


@pytest.mark.parametrize(
    "domain",
    [Domain("deleted", uuid_of("gone"), False), Domain("foreign", uuid_of("foreign"), True, pci_devices=(A,))],
)
def test_an_orphan_that_shelters_a_domain_stays(domain):
    site = leaking()
    site.domains.append(domain)
    assert repairs(site).release == []
    assert domain.name in obstacles(site, "allocation-orphaned")


def test_a_guest_with_an_allocation_of_its_own_does_not_keep_an_orphan():
    site = passthrough()
    site.provide(AttachmentType.PCI, A, V100_CLASS, 2)
    site.boot("guest", site.flavors[0], pci=[A])
    site.allocate(uuid_of("gone"), A)
    assert repairs(site).release == [uuid_of("gone")]


@pytest.mark.parametrize(
    "doubt",
    [
        {"cloud": {"unread": {"servers": "A cell of Nova does not answer."}}},
        {"cloud": {"migrations": (Migration(uuid_of("gone"), uuid_of("mover"), "migrating"),)}},
        {"facts": {"libvirt": Libvirt(LibvirtState.UNREACHABLE, "No socket.")}},
    ],
)
def test_no_allocation_is_released_in_doubt(doubt):
    assert repairs(replace(leaking(), **doubt)).release == []


def test_a_dead_card_that_is_not_offered_needs_no_quarantine():
    site = dying()
    site.configure(device_specs=(f'{{"address": "{B}"}}',))
    del site.providers[A]
    assert not plan(site).quarantines


# The report


def test_a_quarantined_card_at_a_new_address_is_taken_out_again():
    site = passthrough()
    facts = site.snapshot().hosts[0].facts
    peers = tuple(Peer(card.address) for card in facts.cards if card.address != A)
    site.facts["quarantine"] = (Quarantined("0000:03:00.0", "it was dead", pci_id=facts.card(A).pci_id, peers=peers),)

    planned = plan(site, selection=())

    assert planned.quarantines
    assert f"gpu1: quarantine {A} [card-quarantined]" in shown(report.preview(planned))


def test_a_card_in_gpu_quarantine_is_announced_until_it_is_out():
    site = passthrough(record={"quarantine": [A]})
    assert shown(report.preview(plan(site, selection=()))) == (
        f"1 repair:\n  gpu1: quarantine {A} [card-quarantined]\n\nLeft for a person: nothing."
    )

    site.facts["quarantine"] = (Quarantined(A, "gpu_quarantine named it"),)
    assert shown(report.preview(plan(site))).startswith(
        "There is nothing that repair can do.\n\nLeft for a person: 1 finding."
    )


def test_what_remains_has_its_command_as_it_is_and_no_escape_of_a_tenants():
    site = narrowed()
    site.boot("\x1b[2Jevil\n", site.flavors[0], allocated={})
    remaining = plan(site)
    text = shown(report.remainder(remaining))

    assert all(f"Fix: {each.finding.fix}" in text for each in remaining.repairs)
    assert "?[2Jevil?" in text
    assert "Another run would try:\n  gpu1: delete the provider" in text


def test_a_dead_card_under_a_guest_is_quarantined_once_and_then_left_for_a_person():
    site = passthrough()
    site.boot("vm", site.flavors[0], [A], allocated={A: 1})
    site.cards[0] = v100(A, dead=True)
    before = shown(report.preview(plan(site)))
    site.facts["quarantine"] = (Quarantined(A, "it was dead"),)

    after = shown(report.remainder(plan(site)))

    assert f"gpu1: quarantine {A} [card-dead]" in before
    assert all("Not repaired: A guest has the card" in text for text in (before, after))
    assert "keeps choosing" not in after
    assert "Another run" not in after
