"""What a run costs when there is nothing to change."""

import re
import statistics
from collections import Counter
from pathlib import Path

from benchmarks.figures import Figure, ratio, timed

from gpulab import Site

PLAYBOOKS = Path(__file__).with_name("playbooks")
_ROUNDS = 5
_FLAVOR = {"name": "g1", "vcpus": 2, "ram": 4096, "disk": 10}


def host_with(count, model, **state):
    return {"cards": [{"model": model, "address": [f"0000:{0x21 + n:02x}:00.0" for n in range(count)], **state}]}


def play(site, name, pools, *arguments):
    run = site.playbook(PLAYBOOKS / f"{name}.yml", *arguments, variables={"gpu_pools": pools})
    assert run.rc == 0, run.output
    return run


def module_runs(run):
    """By module, of a run that must have changed nothing."""
    runs = Counter(re.findall(r"^MODULE RUN (\S+)$", run.output, re.MULTILINE))
    assert runs and not any(run.changed.values()), run.output
    return runs


def _count(what, runs, relation, target):
    return Figure(what, runs.total(), relation, target, ", ".join(f"{count} {name}" for name, count in runs.items()))


def gpu_host(scratch):
    """An unchanged rerun on 8 SR-IOV cards with 32 vGPUs"""
    pools = [{"name": "a100-10c", "profile": "A100-10C"}]
    with Site.up({"cloud": False, "hosts": {"gpu1": host_with(8, "a100")}}, scratch / "site") as site:
        play(site, "gpu_host", pools)
        assert len(site.host("gpu1").testinfra.file("/sys/bus/mdev/devices").listdir()) == 32
        yield _count("Module runs", module_runs(play(site, "gpu_host", pools)), "at most", 6)

        def seconds(name):
            return timed(lambda: play(site, name, pools))[0]

        rounds = [(seconds("gpu_host"), seconds("ping")) for _ in range(_ROUNDS)]
        yield ratio("Time / a playbook of one ping", *map(statistics.median, zip(*rounds, strict=True)), "at most", 5)


def provision(scratch):
    """An unchanged rerun on one host and its controller"""
    pools = [{"name": "ada-1q", "profile": "RTX6000-Ada-1Q", "flavors": [_FLAVOR]}]
    state = {"vfs": True, "vgpus": ["RTX6000-Ada-1Q"] * 32}  # it shortens the first run, which is not measured
    computes = {name: host_with(count, "rtx6000-ada", **state) for name, count in (("small", 1), ("large", 10))}
    with Site.up({"hosts": {"ctl1": {"controller": True}, **computes}}, scratch / "site") as site:
        play(site, "provision", pools)
        assert site.host("large").read("/etc/nova/nova.conf").count("device_spec") == 320
        small, large = (module_runs(play(site, "provision", pools, f"--limit=ctl1,{name}")) for name in computes)
    yield _count("Module runs, 1 card", small, "at most", 15)
    yield _count("Module runs, 10 cards with 320 VFs", large, "exactly", small.total())
