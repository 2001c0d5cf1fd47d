"""The GPUs that one host offers before its plan is carried out, and those that it will offer afterwards."""

from __future__ import annotations

from collections.abc import Iterator, Mapping

from ....module_utils._model.profiles import short_name
from ....module_utils._nova_conf.merge import merged
from ..._nova.device_spec import parse_entry
from ..._nova.names import AttachmentType, provider_name
from ..._nova.offers import Offer, offers_of
from ..host.offered_gpus import Counted, OfferedGpu, offered_gpu
from ..host.plan import HostPlan
from ..host.shares import BlockedReason, CardPlan, ProvisionalShare
from .flavors import provider_traits


def gpus_before(host: HostPlan) -> Iterator[Counted]:
    for offer in _offers_before(host):
        if found := offered_gpu(host.now, offer, reports_pci=host.now.reports_pci, traits=_former_traits(host, offer)):
            yield host.node, *found


def gpus_after(host: HostPlan, through_placement: bool) -> Iterator[tuple[Counted, bool]]:
    """Each comes with whether guests hold its card."""
    cards = {card.layout.address: card for card in host.cards}
    shares = {address: share for share in host.shares for address in share.functions}
    for offer in _offers_after(host, cards):
        card, share = cards.get(host.now.facts.pf_of(offer.address)), shares.get(offer.address)
        found = offered_gpu(
            host.now,
            offer,
            reports_pci=host.now.reports_pci or through_placement,
            layout=card.layout if card and share else None,
            traits=(*_former_traits(host, offer), *(provider_traits(share) if share else ())),
            pool=share.pool.name if share else None,
        )
        if found:
            yield (host.node, *found), card is not None and card.blocked is BlockedReason.HELD
    for card in host.cards:
        for provisional_share in card.provisional_shares:
            yield (host.node, _expected_gpu(provisional_share), provisional_share.capacity or 1), False


def _expected_gpu(provisional_share: ProvisionalShare) -> OfferedGpu:
    pool = provisional_share.pool
    return OfferedGpu(
        attachment=None,
        resource_class=pool.resource_class,
        kind=short_name(provisional_share.kind) if provisional_share.kind else None,
        traits=frozenset((*pool.traits, pool.own_name)),
        pool=pool.name,
    )


def _offers_before(host: HostPlan) -> list[Offer]:
    """A quarantined card is expected back, so servers still count on what it offered."""
    offers = list(host.now.offers)
    for record in host.now.facts.quarantine:
        for former in record.offers:
            if host.now.offers_at(former.address):
                continue
            if former.device_spec:
                spec = parse_entry(former.device_spec)
                offers.append(Offer(former.address, AttachmentType.PCI, former.resource_class, spec=spec))
            else:
                offers.append(Offer(former.address, AttachmentType.MDEV, former.resource_class, former.mdev_type))
    return offers


def _former_traits(host: HostPlan, offer: Offer) -> list[str]:
    """The traits that return with a quarantined card."""
    providers = (provider for record in host.now.facts.quarantine for provider in record.providers)
    return [
        trait
        for provider in providers
        if provider.name == provider_name(host.node, offer.attachment, offer.address)
        for trait in provider.traits
    ]


def _offers_after(host: HostPlan, cards: Mapping[str, CardPlan]) -> list[Offer]:
    """A dead or quarantined card counts for as long as it stays in its pools, since it is expected back."""
    settings = merged(host.lines.settings, host.devices, host.survey.release.major)
    offers = offers_of(settings, host.now.facts, host.survey.release)
    offered = {offer.address for offer in offers}
    for offer in _offers_before(host):
        card = cards.get(host.now.facts.pf_of(offer.address))
        if card and card.trouble and offer.address not in offered:
            saved = host.now.facts.saved(card.layout.address)
            if host.survey.has_no_pools or not saved or card.layout.pools == saved.pools:
                offers.append(offer)
    return offers
