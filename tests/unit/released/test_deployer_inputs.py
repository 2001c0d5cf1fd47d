"""The blocks and records that each release wrote into deployers' inputs, beside the operator's own files."""

import json
from pathlib import Path

import pytest
from unit.deployers.orders import BY_IDS, GPU, TITAN, Inputs, running

from ansible_collections.gpufleet.compute.plugins.module_utils._model.nova import MdevSection, NovaChange, Service

T4 = MdevSection("nvidia-233", ("0000:3b:00.0",), "CUSTOM_T4")
# What each release was asked to write.
OFFER = NovaChange(
    device_specs=(GPU,), remove_device_specs=(BY_IDS,), aliases=(TITAN,), mdev_types=(T4,), report_in_placement=True
)
CONTROL = NovaChange(aliases=(TITAN,), pci_in_placement=True, filters=("PciPassthroughFilter",))
CONTROLLER = [running({}, service) for service in (Service.API, Service.SCHEDULER, Service.CONDUCTOR)]
# Kayobe could join such a block to another environment's file without a line break.
FAULTY = {("0.2.0", "kayobe")}
each_stored_folder = pytest.mark.parametrize(
    ("release", "deployer", "stored"),
    [
        pytest.param(file.parent.name, deployer, stored, id=f"{file.parent.name}-{deployer}")
        for file in sorted(Path(__file__).parent.glob("*/deployer-inputs.json"))
        for deployer, stored in json.loads(file.read_text()).items()
    ],
)


def folder_with(files, path, deployer):
    inputs = Inputs(path, deployer)
    for name, text in files.items():
        inputs[name] = text
    return inputs


def provision(inputs):
    return inputs.ask(OFFER) + inputs.ask(CONTROL, *CONTROLLER, name="ctl1")


@each_stored_folder
def test_the_same_pools_change_only_files_that_had_a_fault(release, deployer, stored, tmp_path):
    old = folder_with(stored["own"] | stored["written"], tmp_path, deployer)

    assert set(provision(old)) == (set(stored["written"]) if (release, deployer) in FAULTY else set())


@each_stored_folder
def test_a_withdrawal_ends_as_if_this_release_had_written_the_files(release, deployer, stored, tmp_path):
    """The line that the pool replaced must stay out, which only the record says."""
    old = folder_with(stored["own"] | stored["written"], tmp_path / "old", deployer)
    new = folder_with(stored["own"], tmp_path / "new", deployer)
    provision(new)
    provision(old)
    withdrawal = NovaChange(remove_device_specs=(GPU,), remove_mdev_types=(T4.type,))

    changed = old.ask(withdrawal)
    new.ask(withdrawal)

    assert changed
    assert {name: old[name] for name in changed} == {name: new[name] for name in changed}
