"""What provision made, adopt describes: planning from its pools changes nothing."""

import copy
import random

import pytest
from unit.adopt.sites import Cloud
from unit.plan.cards import Gpu
from unit.plan.world import Host, flavor, left_to_do

# By model, the ways to use it. Each is a list of the pools that share its cards, as a profile and per_card.
USES = {
    "titan": [[("passthrough", None)]],
    "v100": [[("passthrough", None)], [("V100-4Q", None)]],
    "t4": [[("passthrough", None)], [("T4-2Q", None)], [("T4-16Q", None)]],
    "a100": [[("A100-10C", None)], [("A100-5C", 3)], [("A100-1-5C", 2), ("A100-3-20C", 1)]],
    "a40": [[("A40-8Q", None)], [("A40-24Q", 1), ("A40-12Q", 2)]],
    "ada": [[("RTX6000-Ada-8Q", None)], [("RTX6000-Ada-12Q", 3)]],
    "flex": [[("sriov", 4)], [("passthrough", None)]],
}


def some_pool(dice, model, number, shares, profile, per_card):
    name = f"{model}.{number}"
    on_pci = profile in ("passthrough", "sriov") or model == "ada"
    # On a shared card only the class tells which saved name is whose, and new names would mean a new saved layout.
    own_class = None if shares else f"CUSTOM_{model.upper()}"
    choices = {
        "resource_class": dice.choice([own_class, None if on_pci else "VGPU", None]),
        "traits": dice.choice([["CUSTOM_FAST"], None]),
        "alias": dice.choice([f"any-{name}", None]) if on_pci else None,
        "numa_policy": dice.choice(["preferred", None]) if on_pci else None,
        "live_migratable": dice.choice([True, False, None]) if on_pci else None,
        "one_time_use": dice.choice([True, None]) if profile == "passthrough" else None,
    }
    flavors = [flavor(f"{name}.x{gpus}", gpus, extra_specs={"hw:numa_nodes": gpus}) for gpus in (1, 2)]
    cards = Gpu(model, "0000:00:00.0").pci_id
    return {"name": name, "profile": profile, "cards": cards, "per_card": per_card, "flavors": flavors, **choices}


def some_cloud(dice):
    fleet = {f"gpu{number}": dice.choices(list(USES), k=dice.randint(1, 3)) for number in range(dice.randint(1, 3))}
    hosts = {
        name: Host([Gpu(model, f"0000:{bus}1:00.0", vendor_vfio=model == "ada") for bus, model in enumerate(models, 1)])
        for name, models in fleet.items()
    }
    pools = [
        some_pool(dice, model, number, len(uses) > 1, *use)
        for model in sorted({model for models in fleet.values() for model in models})
        for uses in [dice.choice(USES[model])]
        for number, use in enumerate(uses)
    ]
    cloud = Cloud(**hosts)
    cloud.provision(pools)
    for host in hosts.values():
        for card in host.saved.cards:
            devices = [vgpu.device for vgpu in card.vgpus] or card.vfio_vfs or [card.address]
            host.boot(f"guest on {card.address}", dice.choice(devices), running=dice.random() < 0.7)
    cloud.provision(pools)
    return cloud


@pytest.mark.parametrize("remembers", [True, False], ids=["with the saved layout", "without it"])
@pytest.mark.parametrize("seed", range(12))
def test_provision_then_adopt_then_plan(seed, remembers):
    cloud = some_cloud(random.Random(seed))
    for host in cloud.hosts.values():
        host.saved, host.steps = host.saved if remembers else None, []

    def state():
        hosts = {name: (host.settings, host.providers, host.steps) for name, host in cloud.hosts.items()}
        return copy.deepcopy((hosts, cloud.control, cloud.flavors))

    before, adoption = state(), cloud.adopt()

    listed = {each["name"] for pools in adoption.pools.values() for pool in pools for each in pool.get("flavors", ())}
    assert listed == set(cloud.flavors)
    assert not any(adoption.host_notes.values())
    expected = [] if remembers else ["save the cards' layout, and restore it at each boot"]
    assert adoption.changes == {**dict.fromkeys(cloud.hosts, expected), "ctl1": []}
    if remembers:
        assert left_to_do(cloud.sequence(adoption.pools)) == []
    cloud.follow(adoption)
    assert state() == before
