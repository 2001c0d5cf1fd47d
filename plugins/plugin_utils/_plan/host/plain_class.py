"""The pools of mdevs that take the plain class VGPU, because some of their hosts cannot be given mdev_class.

One flavor asks all hosts of its pool for the same class, so the choice holds on the pool's other hosts too.
"""

from __future__ import annotations

from collections import defaultdict
from collections.abc import Sequence

from ....module_utils._model.cloud import Provider
from ..._config.pools import Pool
from ..._deployers.tools import Setting, ToolLimits
from ..._nova.names import VGPU
from .assigned_host import AssignedHost


def pools_with_plain_class(hosts: Sequence[AssignedHost], elsewhere: Sequence[Provider] = ()) -> dict[str, str]:
    """The reason by pool. `elsewhere` are the providers of hosts outside the run."""
    limits = ToolLimits(host.survey for host in hosts)
    taken = _classes_in_use(hosts, elsewhere)
    offered = {pool.name for host in hosts for pool in _offered_pools(host)}
    plain_traits = {trait for provider in elsewhere if VGPU in provider.inventories for trait in provider.traits}
    reasons = {}
    for pool, members in _pools_of_mdevs(hosts):
        if pool.names_class or pool.own_name in taken:
            continue
        limited = next((each.survey for each in members if limits.lacks(each.survey.tool, Setting.MDEV_CLASS)), None)
        if limited and limited.tool:
            reasons[pool.name] = f"{limited.tool.title} cannot set mdev_class on {limited.name}"
        elif pool.name not in offered and pool.own_name in plain_traits:
            reasons[pool.name] = "it has that class on hosts outside this run"
    return reasons


def _pools_of_mdevs(hosts: Sequence[AssignedHost]) -> list[tuple[Pool, list[AssignedHost]]]:
    """Each with all its hosts, also those whose cards do not show yet how they make vGPUs."""
    pools: dict[str, Pool] = {}
    members = defaultdict(list)
    for host in hosts:
        for address, assigned in host.assignment.pools_by_card.items():
            card = host.now.facts.card(address)
            for pool in (each for each in assigned if each.is_vgpu):
                members[pool.name].append(host)
                if card and card.mdev_parents:
                    pools[pool.name] = pool
    return [(pool, members[name]) for name, pool in pools.items()]


def _classes_in_use(hosts: Sequence[AssignedHost], elsewhere: Sequence[Provider]) -> set[str]:
    """A pool that has its own class already keeps it. The plan is then refused for the host that cannot have it."""
    offered = {offer.resource_class for host in hosts for offer in host.now.offers if offer.mdev_type}
    return offered | {name for provider in elsewhere for name in provider.inventories}


def _offered_pools(host: AssignedHost) -> list[Pool]:
    cards = {host.now.facts.pf_of(offer.address) for offer in host.now.offers if offer.mdev_type}
    return [pool for address in cards for pool in host.assignment.pools_by_card.get(address, ())]
