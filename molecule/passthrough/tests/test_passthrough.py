import pytest

CARDS = [f"0000:{bus}:00.0" for bus in ("04", "05", "08", "09", "84", "85", "88", "89")]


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


def test_a_dead_card_is_withdrawn_and_the_others_stay(site, provision, offered):
    guest = site.boot("titanx.4")
    dead = min(set(CARDS) - {gpu.address for gpu in site.gpus(guest)})
    site.host("gpu1").kill_card(dead)

    assert f"{dead} is dead" in provision().output

    assert set(offered()) == {f"gpu1.lab.test_{card}" for card in CARDS if card != dead}
    assert [site.boot(f"titanx.{count}").status for count in (2, 1, 1)] == ["ACTIVE", "ACTIVE", "ERROR"]
    assert site.host("gpu1").testinfra.file("/etc/gpufleet/layout.json").contains(dead)
