import pytest

CARDS = [f"0000:{bus}:00.0" for bus in ("04", "05", "08", "09", "84", "85", "88", "89")]


def free_cards(offered):
    return {name.rpartition("_")[2].lower() for name, inventory in offered().items() if any(inventory.values())}


def reinstate(site, pools, card):
    run = site.playbook(
        "gpufleet.compute.reinstate", "--limit=gpu1", variables={"gpu_pools": pools, "gpu_reinstate": card}
    )
    assert run.rc == 0, run.output


def test_the_audit_is_clean(findings):
    assert findings("error", "warning") == {}


def test_cards_and_their_audio_are_on_vfio(site):
    gpu1 = site.host("gpu1").testinfra
    for address in CARDS + [card[:-1] + "1" for card in CARDS]:
        assert gpu1.file(f"/sys/bus/pci/devices/{address}/driver").linked_to.endswith("/vfio-pci")
    assert "Kernel driver in use: ast" in gpu1.check_output("lspci -k -d 1a03:2000")


def test_placement_offers_each_card(offered):
    assert offered() == {f"gpu1.lab.test_{card}": {"CUSTOM_GPU_TITANX": 1} for card in CARDS}


def test_the_limits_for_wide_trees_are_rendered_and_in_effect(site, report):
    config = site.host("ctl1").testinfra.file("/etc/placement/placement.conf")
    for line in (
        "max_allocation_candidates = 1000",
        "allocation_candidates_generation_strategy = breadth-first",
        "optimize_for_wide_provider_trees = true",
    ):
        assert line in report("placement.conf")
        assert line in config.content_string


@pytest.mark.parametrize("counts", [(1, 2, 4), (8,)])
def test_each_guest_gets_exactly_its_count(site, counts):
    held = []
    for count in counts:
        server = site.boot(f"titanx.{count}")
        assert server.status == "ACTIVE", server.fault
        assert len(site.gpus(server)) == count
        held += [gpu.address for gpu in site.gpus(server)]
    assert len(set(held)) == sum(counts)
    assert set(held) <= set(CARDS)


def test_a_second_run_restarts_and_writes_nothing(provision, footprint):
    before = footprint()
    assert provision().changed == {"ctl1": 0, "gpu1": 0}
    assert footprint() == before


def test_a_card_is_quarantined_under_its_guest_and_stays_out_until_it_is_reinstated(site, pools, provision, offered):
    guest = site.boot("titanx.1")
    [suspect] = [gpu.address for gpu in site.gpus(guest)]
    dead = min(set(CARDS) - {suspect})
    site.host("gpu1").kill_card(dead)

    assert f"{dead} is dead" in provision(gpu_quarantine=[suspect]).output

    site.delete(guest)
    site.host("gpu1").revive_card(dead)
    site.host("gpu1").run("systemctl restart nova-compute")
    site.host("gpu1").update_resources()
    assert free_cards(offered) == set(CARDS) - {dead, suspect}

    reinstate(site, pools, dead)
    assert free_cards(offered) == set(CARDS) - {suspect}


def test_a_one_time_use_card_returns_by_the_same_step(site, pools, provision, offered):
    [quarantined] = set(CARDS) - free_cards(offered)
    pools[0]["one_time_use"] = True
    reinstate(site, pools, quarantined)
    guest = site.boot("titanx.1")
    [used] = [gpu.address for gpu in site.gpus(guest)]
    site.delete(guest)
    site.host("gpu1").update_resources()
    assert free_cards(offered) == set(CARDS) - {used}

    reinstate(site, pools, used)

    site.host("gpu1").update_resources()
    assert free_cards(offered) == set(CARDS)
    assert not site.host("gpu1").testinfra.file("/etc/gpufleet/quarantine.json").exists
