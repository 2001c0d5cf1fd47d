"""The playbook `explain` against `audit`, over lab hosts whose providers are seeded."""

import json

import yaml
from benchmarks.audit_hosts import HOST, PARENTS
from benchmarks.figures import ratio, timed
from benchmarks.seeding import controller_site, seed

from gpulab import Site

_HOSTS = 100


def measure(scratch):
    """Explaining one failed server on a cloud of 100 hosts"""
    names = [f"gpu{number}" for number in range(_HOSTS)]
    with (
        controller_site(scratch / "cloud") as cloud,
        Site.up({"cloud": False, "hosts": dict.fromkeys(names, HOST)}, scratch / "hosts") as site,
    ):
        seed(cloud, {f"{name}.lab.test": PARENTS for name in names})
        flavor = cloud.cloud.compute.create_flavor(name="g1", vcpus=1, ram=512, disk=1)
        cloud.cloud.compute.create_flavor_extra_specs(flavor, {"resources:CUSTOM_GPU_A100_10C": "1"})
        server = cloud.boot("g1")  # it fails, because no nova-compute runs
        login = yaml.safe_load(cloud.folder.clouds.read_text())["clouds"]["lab"]
        variables = {"gpu_cloud": login, "gpu_audit_fail_on": "never", "gpu_explain_server": server.id}
        audit, audited = timed(lambda: site.playbook("gpufleet.compute.audit", variables=variables))
        explain, explained = timed(lambda: site.playbook("gpufleet.compute.explain", variables=variables))
        assert (audited.rc, explained.rc) == (0, 0), audited.output + explained.output
        (answer,) = json.loads((site.folder.report / "explain.json").read_text())["answers"]
    assert (answer["action"], len(answer["hosts"])) == ("create", _HOSTS)
    yield ratio("Time / that of an audit", explain, audit, "at most", 0.33)
