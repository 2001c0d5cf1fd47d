import json
from collections import Counter
from concurrent.futures import ThreadPoolExecutor, wait

from gpulab.waiting import wait_for


def providers(bus, count, resource_class):
    return {f"gpu1.lab.test_pci_0000_{bus}_00_{4 + index}": {resource_class: 1} for index in range(count)}


def slices(offered):
    """By bus and class."""
    return Counter((name[-7:-5], *inventory) for name, inventory in offered().items())


def compute_service(site):
    return next(site.cloud.compute.services(binary="nova-compute"))


def is_fenced(site, part_of_name):
    """Whether none of those providers has a slice left to schedule."""
    query = "/resource_providers?resources=CUSTOM_GPU_A100_10C:1"
    free = site.cloud.placement.get(query, microversion="1.39", raise_exc=True).json()["resource_providers"]
    return not any(part_of_name in provider["name"] for provider in free)


def test_the_audit_is_clean(findings):
    assert findings("error", "warning") == {}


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


def test_an_idle_card_changes_profile_while_boots_keep_arriving(site, pools, provision, offered):
    guest = site.boot("a100.1")
    [held] = site.gpus(guest)
    busy, idle = ("41", "c1") if ":41:" in held.address else ("c1", "41")
    flavor = {"name": "a100.20c", "vcpus": 2, "ram": 4096, "disk": 10}
    pools.insert(0, {"name": "big", "profile": "A100-20C", "cards": f"{idle}:00.0", "flavors": [flavor]})
    arrivals = []

    with ThreadPoolExecutor() as background:
        run = background.submit(provision)
        # Until then a boot may rightly take the idle card, which the scenario split_host shows.
        wait_for(lambda: run.done() or is_fenced(site, f"_{idle}_"), "the fence", 300)
        while not run.done():
            server = site.boot("a100.1")
            arrivals.append([gpu.address[:7] for gpu in site.gpus(server)] or server.fault)
            wait([run], timeout=3)
        run.result()

    assert [f"0000:{busy}"] in arrivals
    assert all(each == [f"0000:{busy}"] or "No valid host was found" in each for each in arrivals), arrivals
    assert slices(offered) == {(busy, "CUSTOM_GPU_A100_10C"): 4, (idle, "CUSTOM_GPU_BIG"): 2}
    assert [gpu.type for gpu in site.gpus(site.boot("a100.20c"))] == ["nvidia-472"]
    assert site.gpus(guest) == [held]
    assert compute_service(site).status == "enabled"


def test_a_held_card_drains_and_a_later_run_finishes_it(site, pools, provision, offered):
    guest = site.boot("a100.1", name="paying-tenant")
    pools = [pools[0] | {"state": "absent", "flavors": []}, {"name": "big", "profile": "A100-20C"}]

    assert "running guest 'paying-tenant'" in provision(pools=pools, fails=True).output
    assert "No valid host" in site.boot("a100.1").fault

    site.delete(guest)
    site.cloud.compute.disable_service(compute_service(site), disabled_reason="fan swap")
    provision(pools=pools)

    assert slices(offered) == {("41", "CUSTOM_GPU_BIG"): 2, ("c1", "CUSTOM_GPU_BIG"): 2}
    assert (compute_service(site).status, compute_service(site).disabled_reason) == ("disabled", "fan swap")
