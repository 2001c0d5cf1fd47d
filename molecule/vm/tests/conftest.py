"""The virtual machine, which Molecule has booted and provisioned."""

import os
from pathlib import Path

import pytest

from gpulab.vm.handle import Vm


@pytest.fixture(scope="session")
def scenario():
    return Path(os.environ["MOLECULE_SCENARIO_DIRECTORY"])


@pytest.fixture(scope="session")
def machine(scenario):
    return Vm(scenario / ".lab")


@pytest.fixture(scope="session")
def site(machine):
    """What the shared fixtures take the report's folder from."""
    return machine


@pytest.fixture(autouse=True)
def no_guest_is_harmed():
    """Replaces the shared one: only a simulated kernel keeps a list of losses."""
