"""A pool that names no resource class keeps the one that servers already ask of its cards.

A server asks for the class that it booted with for its whole life. The choice is saved in the cards' layout, so that
it lasts when those servers have gone.
"""

from __future__ import annotations

from collections import Counter, defaultdict
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import replace

from ....module_utils._model.errors import GpuError
from ....module_utils._model.hardware import Card
from ....module_utils._model.layout import Use
from ..._config.pools import Pool
from ..._fleet.servers import Owners, Servers
from ..._nova import features
from ..._nova.aliases import alias_class, alias_pci_id
from ..._nova.names import VGPU, AttachmentType
from ..._nova.offers import Offer
from .assigned_host import AssignedHost
from .cards import use_of
from .current_state import CurrentState
from .matching import type_for
from .offered_gpus import OfferedGpu, offered_gpu
from .server_devices import all_owners
from .shares import CardPlan


def kept_classes(hosts: Sequence[AssignedHost]) -> dict[str, str]:
    """The class by pool, for those that keep another than their own."""
    pools = [pool for host in hosts for pool in host.pools if not pool.absent]
    free = {pool.name for pool in pools} - {pool.name for pool in pools if pool.names_class}
    saved = _saved(hosts)
    chosen = {**_asked_by_servers(hosts), **saved}
    holders = {pool.resource_class: pool.name for pool in pools}
    kept = {}
    for name, resource_class in chosen.items():
        if name not in free:
            continue
        # Pools can share only VGPU, where a trait tells them apart.
        if resource_class == VGPU or resource_class not in holders:
            holders[resource_class] = name
            kept[name] = resource_class
        elif name in saved and holders[resource_class] != name:
            raise GpuError(
                f"pools {name} and {holders[resource_class]} would both have the class {resource_class}, which {name} "
                f"keeps for its servers. Give the cards to {name}, or name another resource_class in one of the two."
            )
    return kept


def with_classes(host: AssignedHost, classes: Mapping[str, str]) -> AssignedHost:
    def keeping(pool: Pool) -> Pool:
        return replace(pool, resource_class=classes[pool.name]) if pool.name in classes else pool

    by_card = {address: list(map(keeping, pools)) for address, pools in host.assignment.pools_by_card.items()}
    assignment = replace(host.assignment, pools_by_card=by_card)
    return replace(host, pools=tuple(map(keeping, host.pools)), assignment=assignment)


def recording_classes(card: CardPlan, classes: Mapping[str, str]) -> CardPlan:
    if card.blocked:
        return card
    kept = {name: classes[name] for name in card.layout.pools if name in classes}
    return replace(card, layout=replace(card.layout, kept_classes=kept))


def _saved(hosts: Sequence[AssignedHost]) -> dict[str, str]:
    """A class belongs to one of Nova's paths, so it does not follow a pool between whole cards and vGPUs."""
    return {
        pool.name: saved.kept_classes[pool.name]
        for host in hosts
        for address, pools in host.assignment.pools_by_card.items()
        if (saved := host.now.facts.saved(address))
        for pool in pools
        if pool.name in saved.kept_classes and saved.use is use_of(pool)
    }


def _asked_by_servers(hosts: Sequence[AssignedHost]) -> dict[str, str]:
    """The servers of a pool's own alias come first. Among others the pool's own class wins, and then the commonest."""
    owners = all_owners([(host.now, host.node) for host in hosts])
    if not owners:
        return {}
    servers, asked_for = hosts[0].now.servers, {request.alias for request in owners}
    pools: dict[str, Pool] = {}
    gpus: dict[str, set[OfferedGpu]] = defaultdict(set)
    for host in hosts:
        for pool, gpu in _gpus_taken_over(host):
            pools[pool.name] = pool
            gpus[pool.name].add(gpu)
    offered_classes = {offer.resource_class for host in hosts for offer in host.now.offers}
    chosen = {}
    for pool in sorted(pools.values(), key=lambda pool: pool.alias not in asked_for):
        of_its_alias = {request: each for request, each in owners.items() if request.alias == pool.alias}
        votes = _classes_asked_of(gpus[pool.name], of_its_alias, servers)
        # Once a pool has given its cards its own class, a server of some other alias does not take that back.
        if not votes and pool.own_name not in offered_classes:
            votes = _classes_asked_of(gpus[pool.name], owners, servers)
        if votes and pool.own_name not in votes:
            chosen[pool.name] = max(sorted(votes), key=votes.__getitem__)
    return chosen


def _classes_asked_of(gpus: set[OfferedGpu], owners: Owners, servers: Servers) -> Counter[str]:
    votes: Counter[str] = Counter()
    traits = frozenset(trait for gpu in gpus for trait in gpu.traits)
    for request, its_owners in owners.items():
        definitions = servers.aliases.get(request.alias or "", ())
        classes = set()
        for gpu in gpus:
            if gpu.attachment is AttachmentType.MDEV and gpu.serves_class(request, traits):
                classes.add(request.resource_class)
            elif gpu.resource_class and gpu.serves_alias(definitions, through_placement=True):
                classes.add(gpu.resource_class)
            elif not gpu.resource_class and len(definitions) == 1 and gpu.has_ids_of(definitions[0]):
                alias = definitions[0]
                classes.add(alias_class(alias) if alias_pci_id(alias) or alias.get("resource_class") else None)
        votes.update({name: len(its_owners) for name in classes if name})
    return votes


def _gpus_taken_over(host: AssignedHost) -> Iterator[tuple[Pool, OfferedGpu]]:
    """What Nova offers now, with the pool that goes on offering the same kind of GPU there."""
    now = host.now
    for offer in now.offers:
        card = now.facts.card(now.facts.pf_of(offer.address))
        feature = features.MDEV_CLASS if offer.attachment is AttachmentType.MDEV else features.PCI_IN_PLACEMENT
        if card is None or not feature.is_in(now.release):
            continue
        for pool in host.assignment.pools_by_card.get(card.address, ()):
            if not _is_same_kind(now, card, pool, offer) or _is_another_pools(now, card, pool, offer):
                continue
            if found := offered_gpu(now, offer, reports_pci=now.reports_pci):
                yield pool, found[0]


def _is_same_kind(now: CurrentState, card: Card, pool: Pool, offer: Offer) -> bool:
    if not pool.is_vgpu:
        is_whole = offer.address == card.address
        return offer.attachment is AttachmentType.PCI and is_whole == (use_of(pool) is Use.PASSTHROUGH)
    kind = type_for(now.facts, card, pool)
    vendor_type = next((vgpu.type for vgpu in card.vendor_vgpus if vgpu.address == offer.address), None)
    return kind is not None and kind.id == (offer.mdev_type or vendor_type)


def _is_another_pools(now: CurrentState, card: Card, pool: Pool, offer: Offer) -> bool:
    """To pass a class that is in Placement from one pool to another, the operator names it."""
    saved = now.facts.saved(card.address)
    changes_pool = saved is not None and bool(saved.pools) and pool.name not in saved.pools
    return changes_pool and (offer.attachment is AttachmentType.MDEV or now.reports_pci)
