"""A canary of real Nova, on the twin, whose config drive and console belong to a real guest with cloud-init."""

from concurrent.futures import ThreadPoolExecutor

import pytest

from ansible_collections.gpufleet.compute.plugins.module_utils._guest.report import read_report
from ansible_collections.gpufleet.compute.plugins.module_utils._model.guest import Access, GuestGpu
from gpulab import wait_for
from gpulab.services.stubs import IMAGE_ID
from gpulab.vm.hardware import GUEST_A100, GUEST_RAGE

SECONDS = 1800
CANARIES = {
    "gpu_verify_canaries": True,
    "gpu_verify_canary_image": IMAGE_ID,
    "gpu_verify_canary_flavors": ["both"],
    "gpu_verify_canary_timeout": SECONDS,
}


@pytest.fixture(scope="module")
def canary(verify_twin, real_guests, hypervisor):
    """Its outcome, and its console once cloud-init has finished."""
    with ThreadPoolExecutor(1) as pool:
        run = pool.submit(verify_twin, **CANARIES)
        wait_for(lambda: real_guests.servers() or run.done(), "the canary's config drive", SECONDS, interval=1)
        assert real_guests.servers(), run.result()
        (server,) = real_guests.servers()
        console = real_guests.console(server)
        with hypervisor.canary(server, config_drive=real_guests.config_drive(server), console=console):
            outcome = run.result()
            wait_for(lambda: b" finished at " in console.read_bytes(), "cloud-init to finish", SECONDS, interval=1)
    return outcome, console.read_bytes().decode(errors="replace")


def test_a_canary_without_a_network_reports_its_gpus(canary, twin):
    outcome, console = canary
    assert (outcome["verdict"], outcome["depth"]) == ("ok", "canary")
    assert [gpu["pci_id"] for gpu in outcome["view"]["gpus"]] == ["10de:20f1", "1002:5046"]
    assert "Datasource DataSourceConfigDrive" in console
    assert twin.servers() == []


@pytest.mark.parametrize("through_cloud_init", [True, False])
def test_either_copy_of_the_report_is_enough(canary, through_cloud_init):
    _, console = canary
    lines = [line for line in console.split("\n") if ("cloud-init[" in line) == through_cloud_init]

    view = read_report("\n".join(lines), Access.CONSOLE)

    assert view.gpus == (GuestGpu(GUEST_A100, "10de:20f1", "nvidia"), GuestGpu(GUEST_RAGE, "1002:5046"))
