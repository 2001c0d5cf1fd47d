"""What the pools are called, and which of the cloud's aliases they take over."""

from __future__ import annotations

import itertools
import re
from collections.abc import Iterator, Sequence

from ...module_utils._model.errors import GpuError
from .._audit.phrases import model_name
from .._config.pools import CLASS_PREFIX, default_class, parse_pools
from .._fleet.fleet import Fleet
from .._nova.aliases import Alias, alias_matches, alias_pci_id, alias_selects
from .._nova.device_spec import device_type
from .._nova.names import VGPU, AttachmentType
from .claims import Claim
from .drafts import Draft, own_trait


def name_pools(fleet: Fleet, drafts: Sequence[Draft]) -> None:
    for draft in drafts:
        if alias := _alias_for(fleet, draft):
            draft.alias, draft.numa_policy = alias["name"], alias.get("numa_policy")
    # A pool would replace the alias that has its name, or remove it if the pool is made of mdevs.
    aliases = {default_class(name) for name in fleet.aliases}
    classes = {offer.resource_class for host in fleet.seen_computes for offer in host.all_offers}
    taken: set[str] = set()
    for draft in drafts:
        barred = taken | (set() if draft.alias else aliases) | (set() if draft.resource_class else classes)
        draft.name = next(name for name in _names_for(draft) if _is_name(name) and default_class(name) not in barred)
        draft.alias = draft.alias or draft.name
        taken.add(default_class(draft.name))


def _names_for(draft: Draft) -> Iterator[str]:
    claim = draft.claims[0]
    own = own_trait(claim) if draft.resource_class == VGPU else draft.resource_class
    yield from filter(None, (_saved_name(each, own) for each in draft.claims))
    yield draft.alias
    if own and own.startswith(CLASS_PREFIX):
        yield _slug(own.removeprefix(CLASS_PREFIX))
    plain = _slug(claim.profile if claim.kind else model_name(claim.card)) or "gpu"
    yield plain
    yield from (f"{plain}-{number}" for number in itertools.count(2))


def _saved_name(claim: Claim, own: str | None) -> str | None:
    """From an earlier `provision`."""
    saved = claim.host.facts.saved(claim.card.address)
    names = saved.pools if saved else ()
    return next((name for name in names if len(names) == 1 or default_class(name) == own), None)


def _slug(text: str) -> str:
    return "-".join(re.findall(r"[a-z0-9]+", text.lower()))[:100]


def _is_name(name: str) -> bool:
    try:
        return parse_pools([{"name": name, "state": "absent"}])[0].name == name
    except GpuError:
        return False


def _alias_for(fleet: Fleet, draft: Draft) -> Alias | None:
    """Of the aliases that would select the same devices once the pool has rewritten them, the one most in use."""
    if draft.attachment is not AttachmentType.PCI:
        return None
    single = [aliases[0] for name, aliases in fleet.gpu_aliases.items() if len(aliases) == 1 and _is_name(name)]
    fitting = [alias for alias in single if _means_the_pool(fleet, alias, draft)]
    flavors = fleet.flavors_by_alias if fleet.cloud.knows("flavors") else {}
    return max(fitting, key=lambda alias: len(flavors.get(alias["name"], ())), default=None)


def _means_the_pool(fleet: Fleet, alias: Alias, draft: Draft) -> bool:
    if not alias_pci_id(alias) and not alias.get("resource_class"):
        return False
    claim, found = draft.claims[0], False
    terms = (claim.resource_class, claim.device_type, claim.live_migratable)
    for host in fleet.seen_computes:
        for offer in host.all_offers:
            if offer.attachment is AttachmentType.PCI and (function := host.functions.get(offer.address)):
                now = alias_matches(alias, function, offer) and alias_selects(alias, offer, fleet.pci_in_placement)
                if now != (terms == (offer.resource_class, device_type(function), offer.flag("live_migratable"))):
                    return False
                found |= now
    return found
