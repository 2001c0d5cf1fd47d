"""On real Placement. What Nova says is given here; the scenario two_for_one asks real Nova."""

import pytest

from ansible_collections.gpufleet.compute.plugins.module_utils._cloud import orphans

CONSUMER = "7d0c1f5a-0d0e-4b8e-9c43-6f1c7a522e90"


@pytest.fixture
def allocate(placement):
    def put(amounts):
        allocations = {placement.uuids[name]: {"resources": each} for name, each in amounts.items()}
        body = {"allocations": allocations, "project_id": "p", "user_id": "u"}
        placement.call("PUT", f"/allocations/{CONSUMER}", body).raise_for_status()

    return put


@pytest.fixture
def release(placement, cloud, monkeypatch):
    monkeypatch.setattr(orphans, "_owned", lambda cloud, consumers: {})
    return lambda: orphans.release_orphans(cloud, [(CONSUMER, placement.uuids["gpu1"])])


def test_what_it_holds_on_another_host_stays(placement, allocate, release):
    here, there = placement.add_pci(), placement.add_pci(host=placement.add_host("gpu2"))
    allocate({"gpu1": {"VCPU": 2}, here: {"PGPU": 1}, there: {"PGPU": 1}})

    assert release().released == {CONSUMER: {"gpu1": {"VCPU": 2}, here: {"PGPU": 1}}}

    assert [list(placement.get(name, "allocations")) for name in ("gpu1", here, there)] == [[], [], [CONSUMER]]
    assert release() == orphans.Outcome()


def test_a_consumer_that_changes_during_the_second_look_stays(placement, allocate, release):
    name = placement.add_pci()
    allocate({name: {"PGPU": 1}})
    placement.before("PUT", CONSUMER, lambda: allocate({name: {"PGPU": 1}, "gpu1": {"VCPU": 1}}))

    assert release() == orphans.Outcome(kept={CONSUMER: "it changed while Nova was asked"})
    assert list(placement.get(name, "allocations")) == [CONSUMER]


def test_a_consumer_that_is_gone_is_no_change(placement, release):
    assert release() == orphans.Outcome()
    assert placement.writes == []
