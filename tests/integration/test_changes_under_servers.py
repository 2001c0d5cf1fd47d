"""Pools change while servers are in every kind of state. PCI in Placement is off, so no allocation names a card."""

import pytest
from integration.provisioning import SIZES, add_flavor, assert_stops_for, boot, footprint, losses, pool, provision

from gpulab import Site

T4, TITAN, V100 = "0000:3b:00.0", "0000:04:00.0", "0000:5e:00.0"
HOSTS = {
    "gpu1": {"controller": True, "cards": [{"model": "t4", "address": T4}, {"model": "titan-x", "address": TITAN}]},
    "gpu2": {"cards": [{"model": "v100", "address": V100}, {"model": "titan-x", "address": TITAN}]},
}
POOLS = {
    "t4": pool("t4", "passthrough", "T4"),
    "titanx": pool("titanx", "passthrough", "TITAN X"),
    "v100-4q": pool("v100-4q", "V100-4Q", "V100"),
}
T4_AS_VGPUS = pool("t4-8q", "T4-8Q", "T4")


def change(site, edits, *arguments, added=()):
    pools = [*added, *(each | edits.get(name, {}) for name, each in POOLS.items())]
    return provision(site, pools, *arguments, gpu_nova_pci_in_placement=False)


@pytest.fixture(scope="module")
def new_site(tmp_path_factory):
    with Site.up({"hosts": HOSTS}, tmp_path_factory.mktemp("site")) as site:
        add_flavor(site, "m1.small")
        yield site


@pytest.fixture(scope="module")
def first_run(new_site):
    return change(new_site, {})


@pytest.fixture(scope="module")
def site(new_site, first_run):
    assert first_run.rc == 0, first_run.output
    return new_site


@pytest.fixture(autouse=True)
def no_guest_is_harmed(site):
    yield
    site.delete(*site.servers())
    # After a move, Nova may count a deleted server's card as taken until its next periodic update.
    for host in site.hosts.values():
        host.update_resources()
    assert losses(site) == []


def test_the_first_run_of_two_hosts_is_short_enough_to_read(first_run):
    lines = [line for line in first_run.output.splitlines() if line.strip()]

    assert 0 < sum(line.startswith("TASK [") for line in lines) <= 20
    assert len(lines) <= 120


@pytest.mark.parametrize(
    ("name", "edit"),
    [
        ("v100-4q", {"name": "renamed"}),
        ("v100-4q", {"profile": "V100-8Q"}),
        ("titanx", {"state": "absent"}),
    ],
)
def test_an_offloaded_server_gets_its_kind_of_gpu_back(site, name, edit):
    server = boot(site, name)
    [had] = site.gpus(server)
    assert site.shelve(server).status == "SHELVED_OFFLOADED"
    before = footprint(site)

    run = change(site, {name: edit})

    assert footprint(site) == before
    assert_stops_for(run, server)
    [has] = site.gpus(site.unshelve(server))
    assert (has.name, has.type) == (had.name, had.type)


def test_a_server_keeps_its_card_until_its_resize_is_confirmed(site):
    server = site.resize(boot(site, "t4"), "m1.small", confirm=False)

    run = change(site, {"t4": {"state": "absent"}}, "--check", added=[T4_AS_VGPUS])

    assert_stops_for(run, server)
    assert [gpu.address for gpu in site.gpus(site.revert(server))] == [T4]


@pytest.mark.parametrize(
    ("edits", "added"),
    [
        ({"t4": {"flavors": [{"name": "m1.small", **SIZES}]}}, []),
        ({}, [pool("m1.small", "V100-8Q", "V100", state="absent")]),
    ],
    ids=["present", "absent"],
)
def test_a_flavor_without_a_gpu_is_neither_changed_nor_deleted(site, edits, added):
    before = footprint(site)

    run = change(site, edits, added=added)

    assert footprint(site) == before
    assert run.rc
    assert "lists the flavor m1.small, which exists and asks for no GPU" in run.output, run.output


def test_a_server_whose_domain_nova_undefined_keeps_its_card(site):
    gpu1, server = site.host("gpu1"), site.stop(boot(site, "t4"))
    gpu1.hold(T4)
    assert site.start(server).status == "SHUTOFF"
    gpu1.release(T4)
    assert gpu1.domains() == []

    run = change(site, {"t4": {"state": "absent"}}, added=[T4_AS_VGPUS])

    if site.cloud.compute.find_flavor("t4-8q"):
        site.boot("t4-8q")
    assert [gpu.address for gpu in site.gpus(site.start(server))] == [T4]
    assert losses(site) == []
    assert_stops_for(run, server)


def test_a_server_moves_after_its_pool_is_renamed(site):
    server = boot(site, "titanx")

    run = change(site, {"titanx": {"name": "maxwell"}})

    assert run.rc == 0, run.output
    moved = site.migrate(server)
    assert moved.hypervisor != server.hypervisor
    assert [gpu.address for gpu in site.gpus(moved)] == [TITAN]
    assert len(site.gpus(boot(site, "titanx"))) == 1
