"""Where the scheduler does not use Placement for PCI devices, only their ids tell them apart."""

import pytest
from unit.plan.cards import Gpu
from unit.plan.world import Host, World, lines

from ansible_collections.gpufleet.compute.plugins.module_utils._model.errors import GpuError
from ansible_collections.gpufleet.compute.plugins.module_utils._model.nova import Settings

A, B = "0000:41:00.0", "0000:c1:00.0"
ONE_TITAN = {"name": "titan", "profile": "passthrough", "cards": A}


def beside_an_offered_card(model, version="34.0.0"):
    return World(gpu1=Host([Gpu("titan", A), Gpu(model, B)], Settings(lines({"vendor_id": "10de"})), version))


@pytest.mark.parametrize("version", ["22.4.0", "34.0.0"])
def test_an_alias_that_would_get_a_card_outside_its_pool_is_refused(version):
    with pytest.raises(GpuError, match=f"gpu1: the alias titan would also get {B}, .* Put that card in the pool"):
        beside_an_offered_card("titan", version).plan([ONE_TITAN])


def test_placement_or_other_ids_keep_the_alias_off_that_card():
    assert beside_an_offered_card("titan").plan([ONE_TITAN], pci_in_placement=True).scheduling.through_placement
    assert not beside_an_offered_card("v100").plan([ONE_TITAN]).scheduling.through_placement


def test_the_alias_of_a_former_pool_does_not_put_placement_off_until_the_next_run():
    world = beside_an_offered_card("v100")
    world.provision([ONE_TITAN])
    world.provision([ONE_TITAN | {"name": "renamed"}, {"name": "v100", "profile": "passthrough", "cards": B}])

    assert world.control.pci_in_placement
