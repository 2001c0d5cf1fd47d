"""Hosts with equal pools, so that each set of pools is written once."""

from __future__ import annotations

import json
import re
from collections import defaultdict
from collections.abc import Mapping
from dataclasses import dataclass

from .entries import Entry


@dataclass(frozen=True, kw_only=True)
class SharedPools:
    name: str  # fit for a variable's key
    hosts: list[str]
    pools: list[Entry]


def shared_pools(pools_by_host: Mapping[str, list[Entry]]) -> list[SharedPools]:
    """The one with most hosts first."""
    hosts_by_pools = defaultdict(list)
    for host, pools in pools_by_host.items():
        if pools:
            hosts_by_pools[json.dumps(pools, sort_keys=True)].append(host)
    found: dict[str, SharedPools] = {}
    for hosts in sorted(hosts_by_pools.values(), key=len, reverse=True):
        name = "like_" + re.sub(r"\W", "_", hosts[0], flags=re.ASCII)
        while name in found:
            name += "_"
        found[name] = SharedPools(name=name, hosts=hosts, pools=pools_by_host[hosts[0]])
    return list(found.values())
