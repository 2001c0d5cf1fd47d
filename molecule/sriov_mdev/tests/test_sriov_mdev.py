import json


def providers(bus, count, resource_class):
    return {f"gpu1.lab.test_pci_0000_{bus}_00_{4 + index}": {resource_class: 1} for index in range(count)}


def test_placement_offers_eight_not_thirty_two(offered):
    assert offered() == providers("41", 4, "CUSTOM_GPU_A100_10C") | providers("c1", 4, "CUSTOM_GPU_A100_10C")


def test_the_saved_layout_is_what_mdevctl_sees(site):
    gpu1 = site.host("gpu1").testinfra
    layout = json.loads(gpu1.file("/etc/gpufleet/layout.json").content_string)
    saved = {(mdev["uuid"], mdev["parent"], mdev["type"]) for card in layout["cards"] for mdev in card["mdevs"]}
    assert len(saved) == 8
    assert saved == {tuple(line.split()[:3]) for line in gpu1.check_output("mdevctl list").splitlines() if line}


def test_eight_boot_the_ninth_does_not_and_eight_boot_again(site):
    rounds = []
    for _ in range(2):
        guests = site.boot_many("a100.1", 8)
        assert [guest.status for guest in guests] == ["ACTIVE"] * 8
        assert [[gpu.type for gpu in site.gpus(guest)] for guest in guests] == [["nvidia-471"]] * 8
        rounds.append({gpu.uuid for guest in guests for gpu in site.gpus(guest)})
        ninth = site.boot("a100.1")
        assert "No valid host" in ninth.fault
        site.delete(ninth, *guests)
    assert len(rounds[0]) == 8
    assert rounds[0] == rounds[1]


def test_a_guest_gets_two_vgpus(site):
    assert [gpu.type for gpu in site.gpus(site.boot("a100.2"))] == ["nvidia-471"] * 2


def test_an_idle_card_changes_profile_beside_a_guest(site, pools, provision, offered):
    guest = site.boot("a100.1")
    [held] = site.gpus(guest)
    busy, idle = ("41", "c1") if ":41:" in held.address else ("c1", "41")
    flavor = {"name": "a100.20c", "vcpus": 2, "ram": 4096, "disk": 10}

    provision(pools=[{"name": "big", "profile": "A100-20C", "cards": f"{idle}:00.0", "flavors": [flavor]}, *pools])

    assert offered() == providers(busy, 4, "CUSTOM_GPU_A100_10C") | providers(idle, 2, "CUSTOM_GPU_BIG")
    assert [gpu.type for gpu in site.gpus(site.boot("a100.20c"))] == ["nvidia-472"]
    assert site.gpus(guest) == [held]
