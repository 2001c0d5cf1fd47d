"""Whether the vGPUs that pools ask of one card fit on it."""

from __future__ import annotations

from collections.abc import Sequence

from ...module_utils._model.hardware import Card, HostFacts, Mechanism, VgpuType
from ...module_utils._model.profiles import short_name
from ...module_utils._model.wording import listing
from .matching import type_for, types_of
from .pools import Pool


def count_for(pool: Pool, kind: VgpuType) -> int:
    return pool.per_card or kind.capacity


def misfit(facts: HostFacts, card: Card, pools: Sequence[Pool]) -> str | None:
    """Why these pools cannot have the card together, as far as its types are known."""
    asked = [(pool, kind) for pool in pools if pool.is_vgpu and (kind := type_for(facts, card, pool))]
    for pool, kind in asked:
        if count_for(pool, kind) > kind.capacity:
            return _too_many(pool, kind, card, types_of(facts, card))
        # Nova counts what is there and what could still be made, and has no setting that lowers it.
        if card.mechanism is Mechanism.PF_MDEV and count_for(pool, kind) < kind.capacity:
            return (
                f"pool {pool.name} asks for {pool.per_card} on {card.address}, but on a card without VFs Nova offers "
                f"all {kind.capacity} of {short_name(kind)}. Remove per_card."
            )
    if len(pools) < 2:
        return None
    together = f"pools {listing(pool.name for pool in pools)} share {card.address}"
    if not all(pool.is_vgpu for pool in pools) or card.mechanism is Mechanism.PF_MDEV:
        return f"{together}, but only a card with vGPUs on VFs can serve several. Give each its own cards."
    if len({kind.framebuffer_mb for _, kind in asked}) > 1:
        return f"{together}, but its vGPUs must all have one size. Give each its own cards."
    total, room = sum(count_for(*each) for each in asked), min((kind.capacity for _, kind in asked), default=0)
    return f"{together} and ask for {total}, but only {room} fit. Lower per_card." if total > room else None


def _too_many(pool: Pool, kind: VgpuType, card: Card, types: Sequence[VgpuType]) -> str:
    same_series = [other for other in types if other.name[-1] == kind.name[-1] and other.mig_backed == kind.mig_backed]
    enough = [other for other in same_series if other.capacity >= count_for(pool, kind)]
    best = max(enough, key=lambda other: other.framebuffer_mb or 0, default=None)
    way_out = f"Lower per_card, or use {short_name(best)} ({best.capacity} fit)." if best else "Lower per_card."
    return (
        f"pool {pool.name} asks for {pool.per_card} on {card.address}, "
        f"but only {kind.capacity} of {short_name(kind)} fit. {way_out}"
    )
