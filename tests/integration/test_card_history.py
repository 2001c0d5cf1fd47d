"""What a card brings along from its past, under real Nova: a MIG mode, and a quarantine at another address."""

import json

import pytest

from gpulab import Site

A100, SLOW_A100 = "0000:41:00.0", "0000:61:00.0"
GOOD, BAD, MOVED = "0000:04:00.0", "0000:81:00.0", "0000:82:00.0"
CARDS = [{"model": "a100", "address": [A100, SLOW_A100]}, {"model": "v100", "address": [GOOD, BAD]}]
MIG = {"name": "mig", "profile": "A100-3-20C"}
SLICES = {"name": "slices", "profile": "V100-16Q"}
LATER = [MIG | {"state": "absent"}, {"name": "whole", "profile": "passthrough", "cards": "A100"}, SLICES]


def play(site, playbook, pools, *arguments, **variables):
    run = site.playbook(f"gpufleet.compute.{playbook}", *arguments, variables={"gpu_pools": pools, **variables})
    assert run.rc == 0, run.output
    return run


def offered(site):
    names = (each.name.lower().replace("_", ":") for each in site.cloud.placement.resource_providers())
    return {address for name in names for address in (A100, SLOW_A100, GOOD, BAD, MOVED) if address[:8] in name}


@pytest.fixture(scope="module")
def site(tmp_path_factory):
    hosts = {"gpu1": {"controller": True, "cards": CARDS}}
    with Site.up({"hosts": hosts}, tmp_path_factory.mktemp("history")) as site:
        play(site, "provision", [MIG, SLICES], gpu_quarantine=[BAD])
        yield site


def test_mig_mode_is_off_before_a_card_is_offered_whole(site):
    host = site.host("gpu1")
    host.defer_mig_mode(SLOW_A100)

    run = play(site, "provision", LATER)

    assert [host.driver(card) for card in (A100, SLOW_A100)] == ["vfio-pci", "nvidia"]
    assert offered(site) == {A100, GOOD}
    assert f"nvidia-smi -i {SLOW_A100} -r" in run.output


def test_a_quarantine_follows_its_card_to_another_address_and_a_reboot_leaves_mig_mode_off(site):
    host = site.host("gpu1")
    host.clear_faults()
    host.remove_card(BAD)
    host.add_card("v100", MOVED)
    host.add_card("a100", BAD)
    host.reboot()
    host.wait_for_nova()

    play(site, "provision", LATER)

    assert offered(site) == {A100, SLOW_A100, GOOD, BAD}
    assert [card["address"] for card in json.loads(host.read("/etc/gpufleet/quarantine.json"))["cards"]] == [MOVED]
    findings = json.loads((site.folder.path / "report/audit.json").read_text())["findings"]
    assert [each["subject"] for each in findings if each["id"] == "card-quarantined"] == [MOVED]
    back = {"cards": [A100, SLOW_A100], "state": "absent", "libvirt_uri": "{{ gpu_libvirt_uri }}"}
    tasks = [{"gpufleet.compute.vfio_binding": back}]
    assert site.playbook([{"hosts": "gpu1", "gather_facts": False, "tasks": tasks}]).rc == 0
    for card in (A100, SLOW_A100):
        query = f"nvidia-smi -i {card} --query-gpu=mig.mode.current --format=csv,noheader"
        assert host.run(query).stdout.strip() == "Disabled"
