"""The playbook `provision` over many lab hosts, on a site without a cloud."""

import statistics

from benchmarks.figures import ratio, timed
from benchmarks.reruns import PLAYBOOKS, host_with

from gpulab import Site

_POOLS = [{"name": "a100-10c", "profile": "A100-10C"}]


def _site(count, folder):
    hosts = {f"gpu{number}": host_with(1, "a100") for number in range(count)}
    return Site.up({"cloud": False, "hosts": hosts}, folder)


def _seconds(site, playbook, *, changes, **variables):
    seconds, run = timed(lambda: site.playbook(playbook, variables={"gpu_pools": _POOLS, **variables}))
    assert run.rc == 0, run.output
    assert {bool(count) for count in run.changed.values()} == {changes}, run.output
    return seconds


def pings(scratch):
    """Provisioning 24 hosts, against a playbook of one ping"""
    with _site(24, scratch / "site") as site:
        first = _seconds(site, "gpufleet.compute.provision", changes=True, gpu_serial=2)
        rounds = [
            [_seconds(site, each, changes=False) for each in ("gpufleet.compute.provision", PLAYBOOKS / "ping.yml")]
            for _ in range(3)
        ]
    unchanged, ping = map(statistics.median, zip(*rounds, strict=True))
    yield ratio("An unchanged run / ping", unchanged, ping, "at most", 4)
    yield ratio("A first run with gpu_serial: 2 / ping", first, ping, "at most", 20)


def growth(scratch):
    """Provisioning 50 hosts, against 5"""
    first, unchanged = {}, {}
    for count in (5, 50):
        with _site(count, scratch / f"site{count}") as site:
            first[count] = _seconds(site, "gpufleet.compute.provision", changes=True, gpu_serial=2)
            unchanged[count] = _seconds(site, "gpufleet.compute.provision", changes=False)
    yield ratio("A first run with gpu_serial: 2", first[50], first[5], "at most", 12)
    yield ratio("An unchanged run", unchanged[50], unchanged[5], "at most", 12)
