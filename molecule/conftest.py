"""The scenario's site, which Molecule has started and provisioned. Tests of a file run in order and share it."""

import json
import os
from pathlib import Path

import pytest
import yaml

from gpulab import Site

SCENARIO = Path(os.environ["MOLECULE_SCENARIO_DIRECTORY"])


@pytest.fixture(scope="session")
def site():
    return Site(SCENARIO / ".lab")


@pytest.fixture(autouse=True)
def no_guest_is_harmed(site):
    yield
    assert [loss for host in site.hosts.values() for loss in host.losses()] == []
    site.delete(*site.servers())


@pytest.fixture
def pools():
    return yaml.safe_load((SCENARIO / "pools.yml").read_text())["gpu_pools"]


@pytest.fixture
def provision(site, pools):
    """Run the playbook, by default with the scenario's pools, and require that it ends as expected."""

    def run(*arguments, pools=pools, fails=False, **variables):
        result = site.playbook("gpufleet.compute.provision", *arguments, variables={"gpu_pools": pools, **variables})
        assert bool(result.rc) == fails, result.output
        assert "Traceback" not in result.output
        return result

    return run


@pytest.fixture
def repair(site):
    """Run the playbook without pools. It fails when an error remains."""

    def run(*arguments, fails=False, **variables):
        result = site.playbook("gpufleet.compute.repair", *arguments, variables=variables)
        assert bool(result.rc) == fails, result.output
        assert "Traceback" not in result.output
        return result

    return run


@pytest.fixture
def findings(report):
    """Those of the latest audit, whichever playbook made it: {id: subjects}."""

    def read(*severities):
        found = [each for each in report("audit.json")["findings"] if each["severity"] in (severities or ["error"])]
        return {kind["id"]: sorted(each["subject"] for each in found if each["id"] == kind["id"]) for kind in found}

    return read


@pytest.fixture
def failed_audit(site, findings):
    """Run the audit, which must fail, and return its errors and warnings."""

    def run():
        result = site.playbook("gpufleet.compute.audit")
        assert "The audit found" in result.output, result.output
        assert result.rc
        return findings("error", "warning")

    return run


@pytest.fixture
def add_flavor(site):
    """As an operator would make one by hand."""

    def add(name, extra_specs):
        flavor = site.cloud.compute.create_flavor(name=name, vcpus=2, ram=4096, disk=10)
        site.cloud.compute.create_flavor_extra_specs(flavor, extra_specs)

    return add


@pytest.fixture
def offered(site):
    """Placement's device inventory, asked for without the collection: {provider: {class: total less reserved}}."""

    def get(path):
        return site.cloud.placement.get(path, microversion="1.39", raise_exc=True).json()

    def read():
        children = [each for each in get("/resource_providers")["resource_providers"] if each["parent_provider_uuid"]]
        inventories = {each["name"]: get(f"/resource_providers/{each['uuid']}/inventories") for each in children}
        return {
            name: {key: value["total"] - value["reserved"] for key, value in found["inventories"].items()}
            for name, found in inventories.items()
        }

    return read


@pytest.fixture
def footprint(site, offered):
    """All that a run could disturb."""

    def read():
        hosts = {
            name: (host.starts(), host.writes(), host.run("cat /etc/nova/*.conf").stdout)
            for name, host in site.hosts.items()
        }
        return hosts, offered(), {flavor.name: flavor.extra_specs for flavor in site.cloud.compute.flavors()}

    return read


@pytest.fixture
def report(site):
    def read(name):
        text = (site.folder.path / "report" / name).read_text()
        return json.loads(text) if name.endswith(".json") else text

    return read
