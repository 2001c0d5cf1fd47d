"""A card that was in MIG mode, and is to be passed through whole."""

import pytest
from unit.plan.cards import Gpu
from unit.plan.world import Host, World, pending

from ansible_collections.gpufleet.compute.plugins.module_utils._cards.changes import Bind
from ansible_collections.gpufleet.compute.plugins.module_utils._host.restore_steps import restore_steps
from ansible_collections.gpufleet.compute.plugins.module_utils._model.errors import GpuError

A = "0000:41:00.0"
MIG, WHOLE = {"name": "mig", "profile": "A100-3-20C"}, {"name": "whole", "profile": "passthrough", "cards": "A100"}
CHANGED = [MIG | {"state": "absent"}, WHOLE]


def with_mig_pool(**options):
    world = World(gpu1=Host([Gpu("a100", A)], **options))
    world.provision([MIG])
    return world, world.gpu1.gpus[0]


@pytest.mark.parametrize("rounds", [[CHANGED], [CHANGED[:1], [WHOLE]]], ids=["at once", "after a release"])
def test_mig_mode_goes_off_first(rounds):
    world, gpu = with_mig_pool()
    for pools in rounds:
        world.provision(pools)

    assert (gpu.driver, gpu.mig, world.capacity()) == ("vfio-pci", False, {"WHOLE": 1})


def test_a_mode_that_would_come_on_at_the_next_reset_is_called_off():
    world = World(gpu1=Host([Gpu("a100", A, mig_pending=True)]))
    world.provision([WHOLE])

    assert world.gpu1.steps == [f"turn off MIG mode for {A}", f"bind {A} to vfio-pci"]


def test_a_card_that_needs_a_reset_is_not_offered_until_then():
    world = World(gpu1=Host([Gpu("a100", A, mig=True, mig_pending=False), Gpu("a100", "0000:c1:00.0")]))
    world.provision([WHOLE])

    assert world.capacity() == {"WHOLE": 1}
    assert f"nvidia-smi -i {A} -r" in pending(world.steps_of("gpu1", [WHOLE]))


def test_it_is_refused_while_nvidia_smi_does_not_answer():
    world, gpu = with_mig_pool()
    gpu.changes.update(mig=None, smi_error="it hangs")

    with pytest.raises(GpuError, match=r"modes are unknown: it hangs"):
        world.plan(CHANGED)


def test_the_mode_is_left_to_a_guest_that_has_the_card():
    world = World(gpu1=Host([Gpu("a100", A, mig=True)]))
    world.gpu1.boot("tenant", A, running=False)
    world.provision([WHOLE])

    assert world.gpu1.steps == [f"bind {A} to vfio-pci"]


def test_the_restore_at_boot_does_not_make_a_passthrough_card_depend_on_nvidia_smi():
    world = World(gpu1=Host([Gpu("a100", A)]))
    world.provision([WHOLE])
    world.gpu1.gpus[0] = Gpu("a100", A, mig=True)

    assert restore_steps(world.gpu1.facts, world.gpu1.facts.saved(A)) == [Bind(A, "vfio-pci")]
