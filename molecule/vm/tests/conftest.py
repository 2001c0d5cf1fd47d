"""The virtual machine, which Molecule has booted and provisioned, its simulated twin, and real guests."""

import json
import os
from pathlib import Path

import pytest

from gpulab import Site
from gpulab.guest.real import RealGuests
from gpulab.vm import libvirtd
from gpulab.vm.guest import Hypervisor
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


@pytest.fixture(scope="session")
def twin(scenario, tmp_path_factory):
    with Site.up(scenario / "twin.yml", tmp_path_factory.mktemp("twin")) as site:
        run = site.playbook("gpufleet.compute.provision", f"--extra-vars=@{scenario}/pools.yml")
        assert run.rc == 0, run.output
        yield site


@pytest.fixture(scope="module")
def real_guests(twin, tmp_path_factory):
    guests = RealGuests(twin.host("gpu1").folder.path)
    guests.folder.mkdir()
    yield guests
    guests.folder.rename(tmp_path_factory.mktemp("consoles"))


@pytest.fixture(scope="module")
def hypervisor(real_guests, tmp_path_factory):
    with libvirtd.serving(real_guests):
        yield Hypervisor(real_guests.libvirt_uri, tmp_path_factory.mktemp("guests"))


@pytest.fixture(scope="session")
def verify_twin(twin):
    """Runs `verify`, which must pass, and returns the outcome of its one guest."""

    def run(*arguments, **variables):
        result = twin.playbook("gpufleet.compute.verify", *arguments, variables=variables)
        assert result.rc == 0, result.output
        (outcome,) = json.loads((twin.folder.report / "verify.json").read_text())["guests"]
        return outcome

    return run


@pytest.fixture(autouse=True)
def no_guest_is_harmed():
    """Replaces the shared one: only a simulated kernel keeps a list of losses."""
