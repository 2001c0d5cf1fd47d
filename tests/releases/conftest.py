"""One site for each Nova release. It is provisioned once, and the guests of its tests stay until the end."""

import importlib.metadata
import sys
from pathlib import Path

import pytest
import yaml

from gpulab import Site

HERE = Path(__file__).parent
NEWEST = int(importlib.metadata.version("nova").split(".")[0])
OLDER = sorted(int(pins.stem.removeprefix("nova-")) for pins in HERE.glob("pins/nova-*.txt"))


def nova_errors(site):
    logs = [log for host in site.hosts.values() for log in host.folder.logs.glob("nova/*.log")]
    return "\n".join(line for log in logs for line in log.read_text().splitlines()[-100:] if " ERROR " in line)


@pytest.fixture(scope="session", params=[*OLDER, NEWEST], ids="nova{}".format)
def release(request):
    return request.param


@pytest.fixture(scope="session")
def site(release, tmp_path_factory):
    document = yaml.safe_load((HERE / "site.yml").read_text())
    if release != NEWEST:
        document["nova_python"] = f"{sys.prefix}/releases/nova-{release}/bin/python"
    with Site.up(document, tmp_path_factory.mktemp("site")) as site:
        yield site


@pytest.fixture(autouse=True)
def no_guest_is_harmed(site):
    yield
    assert [loss for host in site.hosts.values() for loss in host.losses()] == []


@pytest.fixture(scope="session")
def provision(site):
    """Run the playbook, which must detect the release by itself, and require that it ends as expected."""

    def run(pools, fails=False):
        result = site.playbook("gpufleet.compute.provision", variables={"gpu_pools": pools})
        assert bool(result.rc) == fails, result.output + nova_errors(site)
        assert "Traceback" not in result.output
        return result

    return run


@pytest.fixture
def offered(site):
    """How much Placement has of a class, with a trait if one is given, asked without the collection."""

    def get(path):
        return site.cloud.placement.get(path, microversion="1.39", raise_exc=True).json()

    def count(resource_class, trait=None):
        providers = get(f"/resource_providers{f'?required={trait}' if trait else ''}")["resource_providers"]
        inventories = [get(f"/resource_providers/{each['uuid']}/inventories")["inventories"] for each in providers]
        found = [each[resource_class] for each in inventories if resource_class in each]
        return sum(each["total"] - each["reserved"] for each in found)

    return count
