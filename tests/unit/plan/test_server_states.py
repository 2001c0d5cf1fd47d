"""Every state of a server against every change of its pool. The expected outcomes are the tables in the manual."""

import copy
import functools
from pathlib import Path

import pytest
from unit.plan.cards import MODELS, Gpu
from unit.plan.servers import add_server
from unit.plan.world import Host, World, flavor, uuid_of

from ansible_collections.gpufleet.compute.plugins.module_utils._model.errors import GpuError

A, B = "0000:41:00.0", "0000:c1:00.0"
MANUAL = Path(__file__).parents[3] / "docs/reference/servers.md"
COLUMNS = {
    "Running": ["running"],
    "Stopped": ["stopped", "suspended", "error", "shelved"],
    "No domain": ["building", "undefined"],
    "Moving": ["arriving", "unconfirmed"],
    "Offloaded": ["offloaded"],
}
# The card, the pool's profile, another profile, and gpu_nova_pci_in_placement.
SITES = {
    "mdevs": ("t4", "T4-4Q", "T4-8Q", "auto"),
    "whole cards": ("t4", "passthrough", "T4-8Q", "auto"),
    "vendor VFIO": ("ada", "RTX6000-Ada-24Q", "RTX6000-Ada-48Q", "auto"),
    "whole cards outside Placement": ("t4", "passthrough", "T4-8Q", False),
}
TABLES = {
    "Pools in Placement": ["mdevs", "whole cards", "vendor VFIO"],
    "Whole cards without PCI in Placement": ["whole cards outside Placement"],
}
CHANGES = {
    "Change the pool's flavors or traits": lambda old, new: [old | {"flavors": [flavor("f", 2)], "traits": []}],
    "Change its `alias`": lambda old, new: [old | {"alias": "other"}],
    "Rename it": lambda old, new: [old | {"name": "renamed"}],
    "Rename it, with its old `resource_class`": lambda old, new: [
        old | {"name": "renamed", "resource_class": "CUSTOM_GPU_OLD"}
    ],
    "Change its `resource_class`": lambda old, new: [old | {"resource_class": "CUSTOM_OTHER"}],
    "Change its `profile`": lambda old, new: [old | {"profile": new["profile"]}],
    "Remove it": lambda old, new: [old | {"state": "absent"}],
    "Give all its cards to a new pool": lambda old, new: [new, old | {"state": "absent"}],
    "Give the server's card to a new pool": lambda old, new: [new | {"cards": A}, old],
    "Give the other card to a new pool": lambda old, new: [new | {"cards": B}, old],
    "Quarantine the server's card": lambda old, new: [old],
    "Turn on PCI in Placement": lambda old, new: [old],
}


def cells():
    for heading, sites in TABLES.items():
        section = MANUAL.read_text().partition(f"### {heading}\n")[2].partition("\n#")[0]
        header, _, *rows = [line.strip("| ").split(" | ") for line in section.splitlines() if line.startswith("|")]
        for change, *outcomes in rows:
            for column, outcome in zip(header[1:], outcomes, strict=True):
                yield from ((site, change, state, outcome) for site in sites for state in COLUMNS[column])


def pools_of(site):
    model, profile, other_profile, _ = SITES[site]
    old = {"name": "old", "cards": MODELS[model][0], "profile": profile, "traits": ["CUSTOM_FAST"]}
    return old | {"flavors": [flavor("f")]}, old | {"name": "new", "profile": other_profile, "flavors": [flavor("g")]}


@functools.cache
def provisioned(site):
    model, _, _, pci_in_placement = SITES[site]
    world = World(gpu1=Host([Gpu(model, address, vendor_vfio=model == "ada") for address in (A, B)]))
    world.provision([pools_of(site)[0]], pci_in_placement=pci_in_placement)
    return world


def gpus_for(world, specs):
    """The devices that Nova would consider for the move of a server that booted with these extra specs."""
    if "pci_passthrough:alias" not in specs:
        return [offer for offer in world.gpu1.offers if f"resources:{offer.resource_class}" in specs]
    name = specs["pci_passthrough:alias"].partition(":")[0]
    if not all(f'"{name}"' in "".join(settings.aliases) for settings in (world.control, world.gpu1.settings)):
        return []
    offers = [offer for offer in world.gpu1.offers if offer.spec]
    return [each for each in offers if each.resource_class == "CUSTOM_GPU_OLD" or not world.control.pci_in_placement]


def assert_names_the_server(text):
    assert uuid_of("web") in text
    assert "'web'" in text
    assert "project research" in text


@pytest.mark.parametrize(("site", "change", "state", "outcome"), list(cells()))
def test_a_change_ends_as_the_manual_says(site, change, state, outcome):
    world = copy.deepcopy(provisioned(site))
    specs = dict(world.specs("f"))
    device = add_server(world, "f", state, card=A)
    its_card = copy.deepcopy(world.gpu1.gpus[0])
    pools = CHANGES[change](*pools_of(site))
    options = {"pci_in_placement": True if change.startswith("Turn on") else SITES[site][3]}
    if change.startswith("Quarantine"):
        world.gpu1.variables = {"quarantine": [A]}

    if outcome == "refused":
        with pytest.raises(GpuError) as refusal:
            world.plan(pools, **options)
        assert_names_the_server(str(refusal.value))
        return
    world.provision(pools, **options)

    held = world.steps_of("gpu1", pools, **options).held
    assert bool(held) == (outcome == "held")
    for text in held:
        assert_names_the_server(text)
    if state != "offloaded":
        assert world.gpu1.gpus[0] == its_card, f"{device} changed"
    assert gpus_for(world, specs)


@pytest.mark.parametrize("site", SITES)
@pytest.mark.parametrize("change", CHANGES)
def test_without_a_server_every_change_is_made(site, change):
    world, pools = copy.deepcopy(provisioned(site)), CHANGES[change](*pools_of(site))
    world.provision(pools, pci_in_placement=SITES[site][3])
    assert not world.steps_of("gpu1", pools, pci_in_placement=SITES[site][3]).held


def test_the_manual_has_a_row_for_every_change():
    assert {change for _, change, _, _ in cells()} == set(CHANGES)
