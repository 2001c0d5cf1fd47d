"""Which steps a round takes, and when the rounds end."""

import pytest

from ansible_collections.gpufleet.compute.plugins.module_utils._model.errors import GpuError
from ansible_collections.gpufleet.compute.plugins.plugin_utils._steps.host import LayOutCards, Reboot, SetUpKernel
from ansible_collections.gpufleet.compute.plugins.plugin_utils._steps.rounds import due_steps, needs_round
from ansible_collections.gpufleet.compute.plugins.plugin_utils._steps.stages import HostSteps, Stage

KERNEL = SetUpKernel(turns_iommu_on=True, allow_unsafe_interrupts=None)
REBOOT = Reboot(aim="turn the IOMMU on", is_controller=False)
CARDS = LayOutCards(layouts=(), summary="turn the VFs on")


def hardware(*steps):
    return HostSteps(by_stage={Stage.HARDWARE: steps}, changes_cards=CARDS in steps)


def rounds_through(*plans):
    """The last plan comes again and again."""
    rounds = []
    while needs_round(plan := plans[min(len(rounds), len(plans) - 1)], rounds):
        rounds.append(due_steps(Stage.HARDWARE, plan, rounds, check_mode=False))
    return rounds


def test_a_reboot_has_a_round_of_its_own():
    plans = hardware(KERNEL, REBOOT), hardware(REBOOT), hardware(CARDS), hardware()

    assert rounds_through(*plans) == [(KERNEL,), (REBOOT,), (CARDS,)]


def test_a_guest_that_comes_during_the_preparation_prevents_the_reboot():
    assert rounds_through(hardware(KERNEL, REBOOT), hardware()) == [(KERNEL,)]


def test_a_step_that_can_finish_only_after_the_reboot_does_not_hold_the_reboot_up():
    plans = *[hardware(KERNEL, REBOOT)] * 3, hardware(REBOOT), hardware()

    assert rounds_through(*plans) == [(KERNEL,), (REBOOT,), (KERNEL,), (REBOOT,)]


def test_no_host_reboots_more_than_twice_whatever_the_aims():
    plans = [hardware(Reboot(aim=f"load driver {number}", is_controller=False)) for number in range(5)]

    assert len(rounds_through(*plans)) == 2


def test_a_card_that_does_not_stay_as_it_was_set_fails_the_run_and_is_named():
    with pytest.raises(GpuError, match="After 2 rounds, this is still to do: turn the VFs on"):
        rounds_through(hardware(CARDS))


def test_check_mode_has_one_round_of_everything():
    assert due_steps(Stage.HARDWARE, hardware(KERNEL, REBOOT), [], check_mode=True) == (KERNEL, REBOOT)


def test_nova_is_not_configured_for_cards_that_must_still_change():
    with pytest.raises(GpuError, match="Run the gpu_host role before gpu_nova"):
        due_steps(Stage.COMPUTE, hardware(CARDS), [], check_mode=False)
