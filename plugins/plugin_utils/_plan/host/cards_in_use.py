"""A card that is to change while guests hold it. It takes no new ones, and a later run finishes it."""

from __future__ import annotations

from collections.abc import Sequence

from ....module_utils._cards.reconcile import work_for_layout
from ....module_utils._model.errors import GpuError
from ....module_utils._model.layout import CardLayout, Use
from ..._config.pools import PASSTHROUGH, Pool
from ..._nova.names import provider_device
from .current_state import CurrentState
from .matching import type_for
from .shares import BlockedReason, CardPlan
from .withdrawal import plan_withdrawal

_POOL_IS_GOING = (
    "Its pool is absent, so move such a server by resizing it to a flavor of another pool. "
    "Do not shelve it, because it may find no card to return to."
)


def left_if_held(now: CurrentState, card: CardPlan, pools: Sequence[Pool]) -> CardPlan:
    """Raises where the card could not wait safely, or where its change looks like a slip."""
    saved = now.facts.saved(card.layout.address)
    if card.trouble or not (saved and saved.pools) or _kind(saved) == _kind(card.layout) or not _has_guests(now, saved):
        return card
    try:
        plan_withdrawal(now, [card], work_for_layout(now.facts, [card.layout]))
    except GpuError as error:
        if advice := _why_it_cannot_wait(now, saved, pools):
            raise GpuError(f"{error} {advice}", address=saved.address) from None
        pool_is_going = any(pool.absent and pool.name in saved.pools for pool in pools)
        trouble = f"{error} {_POOL_IS_GOING}" if pool_is_going else str(error)
        return CardPlan(saved, trouble=trouble, blocked=BlockedReason.HELD)
    return card


def _kind(layout: CardLayout) -> object:
    return layout.use, {(type(vgpu), vgpu.type) for vgpu in layout.vgpus}


def _has_guests(now: CurrentState, saved: CardLayout) -> bool:
    card = now.facts.card(saved.address)
    devices = {
        *(card.addresses if card else ()),
        *(vgpu.device for vgpu in (*saved.vgpus, *(card.vgpus if card else ()))),
    }
    return any(devices & {*domain.pci_devices, *domain.mdevs} for domain in now.facts.libvirt.domains) or any(
        provider.consumers and (device := provider_device(provider)) and now.facts.pf_of(device[1]) == saved.address
        for provider in now.providers
    )


def _why_it_cannot_wait(now: CurrentState, saved: CardLayout, pools: Sequence[Pool]) -> str | None:
    """What a guest gives up is free again until the next run, so it must still be what its class stands for."""
    classes = {offer.resource_class for offer in now.offers if now.facts.pf_of(offer.address) == saved.address}
    for pool in pools:
        serves_it = not pool.absent and (pool.name in saved.pools or pool.resource_class in classes)
        if serves_it and not _describes(now, pool, saved):
            return (
                f"To change the idle cards first, give {pool.profile} a new pool, "
                f"and list {pool.name} as it was, with `state: absent`."
            )
    if saved.vendor_vgpus and not now.schedules_pci:
        return "Without PCI in Placement, nothing could keep new guests off it meanwhile."
    return None


def _describes(now: CurrentState, pool: Pool, saved: CardLayout) -> bool:
    card = now.facts.card(saved.address)
    if not pool.is_vgpu:
        return saved.use is (Use.PASSTHROUGH if pool.profile == PASSTHROUGH else Use.SRIOV)
    kind = type_for(now.facts, card, pool) if card else None
    return kind is not None and any(vgpu.type == kind.id for vgpu in saved.vgpus)
