"""Claims gathered into pools. A class has one pool, and on each host that pool treats all its cards alike."""

from __future__ import annotations

from collections import Counter, defaultdict
from collections.abc import Callable, Hashable, Iterable, Iterator, Sequence
from dataclasses import dataclass, field
from typing import Any

from .._config.pools import CLASS_PREFIX, default_class
from .._nova.names import VGPU, AttachmentType
from .claims import Claim

CardKey = tuple[str, str]  # a host's name and an address


@dataclass
class Draft:
    claims: list[Claim]
    name: str = ""
    alias: str = ""
    numa_policy: str | None = None
    flavors: list[dict[str, Any]] = field(default_factory=list)

    @property
    def attachment(self) -> AttachmentType:
        return self.claims[0].attachment

    @property
    def resource_class(self) -> str | None:
        return self.claims[0].resource_class


def card_key(claim: Claim) -> CardKey:
    return claim.host.name, claim.card.address


def gather(claims: Iterable[Claim]) -> list[Draft]:
    groups: dict[Hashable, list[Claim]] = defaultdict(list)
    for claim in claims:
        groups[_pool_key(claim)].append(claim)
    return [Draft(members) for members in groups.values()]


def _pool_key(claim: Claim) -> Hashable:
    """VGPU is the one class that several pools may have."""
    if claim.resource_class == VGPU:
        return VGPU, own_trait(claim) or (claim.profile, claim.count)
    return claim.resource_class or (None, claim.profile)


def own_trait(claim: Claim) -> str | None:
    """The trait by which an earlier `provision` told this pool's providers from others of the class VGPU."""
    saved = claim.host.facts.saved(claim.card.address)
    traits = {trait for trait in claim.traits if trait.startswith(CLASS_PREFIX)}
    return min(traits.intersection(map(default_class, saved.pools)) if saved else traits, default=None)


def odd_ones_out(draft: Draft) -> Iterator[tuple[CardKey, str]]:
    """The cards that one pool cannot have beside most of the others, and why."""
    usual = _most_common(draft.claims, _fleet_terms)
    by_host: dict[str, list[Claim]] = defaultdict(list)
    for claim in draft.claims:
        if _fleet_terms(claim) == usual:
            by_host[claim.host.name].append(claim)
        else:
            yield card_key(claim), _conflict(claim, _fleet_terms(claim), usual)
    for claims in by_host.values():
        usual = _most_common(claims, _host_terms)
        odd = (claim for claim in claims if _host_terms(claim) != usual)
        yield from ((card_key(claim), _conflict(claim, _host_terms(claim), usual)) for claim in odd)


def _most_common(claims: Sequence[Claim], terms: Callable[[Claim], str]) -> str:
    return Counter(map(terms, claims)).most_common(1)[0][0]


def _fleet_terms(claim: Claim) -> str:
    migration = {None: "", True: " that live-migrate", False: " that do not live-migrate"}[claim.live_migratable]
    return f"{claim.device_type} devices{migration}" if claim.device_type else "mdevs"


def _host_terms(claim: Claim) -> str:
    # A provider of mdevs keeps the traits that its pool lacks. A device_spec does not.
    tags = [
        *(sorted(claim.traits) if claim.attachment is AttachmentType.PCI else ()),
        *(["one_time_use"] if claim.one_time_use else []),
    ]
    return f"{claim.count} x {claim.profile}" + (f" with {', '.join(tags)}" if tags else "")


def _conflict(claim: Claim, own: str, usual: str) -> str:
    name = f"the class {claim.resource_class}" if claim.resource_class else "its profile"
    return f"It offers {own}, and other cards of {name} offer {usual}. One pool cannot say both."


def without(drafts: Iterable[Draft], cards: Iterable[CardKey]) -> list[Draft]:
    """A card goes whole, since a pool that had part of it would remove the rest."""
    gone = set(cards)
    kept = (Draft([claim for claim in draft.claims if card_key(claim) not in gone]) for draft in drafts)
    return [draft for draft in kept if draft.claims]
