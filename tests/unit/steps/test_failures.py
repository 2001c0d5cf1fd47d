"""What a step does when a call in its middle fails."""

import pytest

from ansible_collections.gpufleet.compute.plugins.module_utils._model.errors import GpuError
from ansible_collections.gpufleet.compute.plugins.module_utils._model.nova import NovaChange
from ansible_collections.gpufleet.compute.plugins.plugin_utils._steps.cloud import RetireProviders
from ansible_collections.gpufleet.compute.plugins.plugin_utils._steps.host import RemoveIdleMdevs
from ansible_collections.gpufleet.compute.plugins.plugin_utils._steps.nova import ConfigureCompute, Pause
from ansible_collections.gpufleet.compute.plugins.plugin_utils._steps.target import ComputeService, NovaEdit

PAUSE = Pause(service=ComputeService(compute_id="1"))
CONFIGURE = ConfigureCompute(edit=NovaEdit(change=NovaChange()), pause=PAUSE, summary="")
RETIRE = RetireProviders(names=("gpu1_0000:41:00.0",), pause=PAUSE)
DISABLE, ENABLE = "disable_compute_service", "enable_compute_service"


class Recorder:
    def __init__(self, *failing, check_mode=False):
        self.failing, self.check_mode, self.calls = failing, check_mode, []

    def __getattr__(self, method):
        def call(*arguments, **keywords):
            self.calls.append(method)
            if method in self.failing:
                raise GpuError(f"{method} failed.")
            return "Nova's log."

        return call


@pytest.mark.parametrize(
    ("step", "failing", "calls"),
    [
        (CONFIGURE, DISABLE, [DISABLE, ENABLE]),
        (CONFIGURE, "configure_nova", [DISABLE, "configure_nova", ENABLE]),
        (
            CONFIGURE,
            "wait_for_heartbeat",
            [DISABLE, "configure_nova", "wait_for_heartbeat", "restore_nova_compute", ENABLE],
        ),
        (RETIRE, "change_providers", [DISABLE, "change_providers", "reload_nova_compute", ENABLE]),
        (RemoveIdleMdevs(mdevs=(), providers=("gpu1_pci_0000_41_00_0",)), "change_providers", ["change_providers"]),
    ],
)
def test_a_failed_step_cleans_up_and_goes_no_further(step, failing, calls):
    target = Recorder(failing)

    with pytest.raises(GpuError):
        step.run(target)

    assert target.calls == calls


def test_a_failure_of_the_clean_up_does_not_hide_the_first():
    with pytest.raises(GpuError, match=r"configure_nova failed\. After that: enable_compute_service failed"):
        CONFIGURE.run(Recorder("configure_nova", ENABLE))


def test_a_compute_that_does_not_come_back_is_explained_by_its_log():
    with pytest.raises(GpuError, match=r"previous settings were restored\. Nova's log\."):
        CONFIGURE.run(Recorder("wait_for_heartbeat"))


def test_check_mode_neither_disables_a_service_nor_waits_for_it():
    target = Recorder(check_mode=True)

    CONFIGURE.run(target)

    assert target.calls == ["configure_nova"]
