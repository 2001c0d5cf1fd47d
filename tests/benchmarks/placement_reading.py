"""Reading real Placement in bulk, against asking each provider. Both ways use one session and the same 8 threads."""

import dataclasses
import statistics

import yaml
from benchmarks.figures import Figure, ratio, timed
from benchmarks.seeding import controller_site, seed

from ansible_collections.gpufleet.compute.plugins.module_utils._cloud.api import in_parallel
from ansible_collections.gpufleet.compute.plugins.module_utils._cloud.connection import connect
from ansible_collections.gpufleet.compute.plugins.module_utils._cloud.placement import (
    assemble,
    list_providers,
    read_providers,
)

_HOSTS = 100
_PARENTS = [f"0000:{0x21 + card:02x}:00.{function}" for card in range(8) for function in range(4, 8)]


def measure(scratch):
    """Reading 100 hosts with 32 providers each, half of them in use"""
    with controller_site(scratch / "site") as site:
        seed(site, {f"gpu{number}": _PARENTS for number in range(_HOSTS)})
        placement = connect(yaml.safe_load(site.folder.clouds.read_text())["clouds"]["lab"], timeout=60).placement
        before, in_bulk = timed(lambda: read_providers(placement))
        slow, one_by_one = timed(lambda: _ask_each(placement))
        after, _ = timed(lambda: read_providers(placement))
    assert sum(bool(provider.consumers) for provider in one_by_one) == _HOSTS * len(_PARENTS) / 2
    yield ratio("Time of asking each / time in bulk", slow, statistics.mean([before, after]), "at least", 5)
    differing = sum(one != other for one, other in zip(in_bulk, one_by_one, strict=True))
    yield Figure("Providers whose answers differ", differing, "exactly", 0, f"of {len(one_by_one):,}")


def _ask_each(placement):
    def ask(listed):
        path = f"/resource_providers/{listed.uuid}"
        parts = [placement.get(f"{path}/{part}")[part] for part in ("inventories", "traits", "allocations")]
        provider = assemble(listed, *parts, is_marked=False, used={})
        # Of a root, the collection keeps how much is used, and not by whom.
        return provider if provider.parent_uuid else dataclasses.replace(provider, allocations={})

    return in_parallel(ask, list_providers(placement))
