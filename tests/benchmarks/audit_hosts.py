"""The playbook `audit` over few and many lab hosts. They run no nova-compute, so their providers are seeded."""

import json

import yaml
from benchmarks.figures import ratio, timed
from benchmarks.seeding import controller_site, seed

from gpulab import Site

_FEW, _MANY = 10, 50
PARENTS = [f"0000:41:00.{function}" for function in range(4, 8)]
_NOVA_CONF = f"""
[devices]
enabled_mdev_types = nvidia-471
[mdev_nvidia-471]
device_addresses = {",".join(PARENTS)}
mdev_class = CUSTOM_GPU_A100_10C
"""
HOST = {
    "cards": [{"model": "a100", "address": "0000:41:00.0", "vfs": True, "mdevs": ["A100-10C"] * 4}],
    "files": {"/etc/nova/nova.conf": _NOVA_CONF},
    "vars": {"gpu_nova_config_files": ["/etc/nova/nova.conf"], "gpu_nova_version": "2025.1"},
}


def measure(scratch):
    """The playbook over 10 and over 50 hosts"""
    names = [f"gpu{number}" for number in range(_MANY)]
    with controller_site(scratch / "cloud") as cloud:
        seed(cloud, {f"{name}.lab.test": PARENTS for name in names[:_FEW]})
        few = _seconds_for_each(names[:_FEW], cloud, scratch)
        seed(cloud, {f"{name}.lab.test": PARENTS for name in names[_FEW:]})
        many = _seconds_for_each(names, cloud, scratch)
    yield ratio("Time for each of 50 hosts / for each of 10", many, few, "at most", 1)


def _seconds_for_each(names, cloud, scratch):
    login = yaml.safe_load(cloud.folder.clouds.read_text())["clouds"]["lab"]
    variables = {"gpu_cloud": login, "gpu_audit_fail_on": "never"}
    with Site.up({"cloud": False, "hosts": dict.fromkeys(names, HOST)}, scratch / "hosts") as site:
        seconds, run = timed(lambda: site.playbook("gpufleet.compute.audit", variables=variables))
        assert run.rc == 0, run.output
        capacity = json.loads((site.folder.report / "audit.json").read_text())["capacity"]
    assert [(row["deliverable"], row["advertised"], row["used"]) for row in capacity] == [(4, 4, 2)] * len(names)
    return seconds / len(names)
