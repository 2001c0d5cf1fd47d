"""Whether what pools ask of one card fits on it."""

from __future__ import annotations

from collections.abc import Sequence
from fractions import Fraction

from ....module_utils._model.hardware import Card, HostFacts, VgpuType
from ....module_utils._model.mig import estimate_profiles, find_profile, instance_profile, parse_profile, place
from ....module_utils._model.profiles import short_name
from ....module_utils._model.wording import listing
from ..._config.pools import Pool
from .matching import type_for, types_of

_OWN_CARDS = "Give each pool its own cards."
_MOST_COMPUTE_SLICES = 7

Asked = Sequence[tuple[Pool, VgpuType]]


def asked_of(facts: HostFacts, card: Card, pools: Sequence[Pool]) -> Asked:
    """The vGPU pools whose type the card is known to have."""
    return [(pool, kind) for pool in pools if pool.is_vgpu and (kind := type_for(facts, card, pool))]


def count_for(pool: Pool, kind: VgpuType) -> int:
    return pool.per_card or kind.capacity


def mig_instances(asked: Asked) -> tuple[str, ...]:
    names = [(instance_profile(kind.name), count_for(pool, kind)) for pool, kind in asked]
    return tuple(name for name, count in names if name for _ in range(count))


def mixes_sizes(card: Card, asked: Asked) -> bool:
    """Changing the mode empties the card, so one that is on stays on for as long as everything fits."""
    if mig_instances(asked):
        return False
    return len({kind.framebuffer_mb for _, kind in asked}) > 1 or (bool(card.mixed_sizes) and _mixed_load(asked) <= 1)


def misfit(facts: HostFacts, card: Card, pools: Sequence[Pool]) -> str | None:
    """Why these pools cannot have the card together, as far as its types are known."""
    asked = asked_of(facts, card, pools)
    for pool, kind in asked:
        if _shares_an_instance(card, kind):
            return _time_sliced_mig(pool, kind, card, types_of(facts, card))
        if count_for(pool, kind) > kind.capacity:
            return _too_many(pool, kind, card, types_of(facts, card))
        # Nova counts what is there and what could still be made, and has no setting that lowers it.
        if card.mechanism.is_on_pf and count_for(pool, kind) < kind.capacity:
            return (
                f"pool {pool.name} asks for {pool.per_card} on {card.address}, but on a card without VFs Nova offers "
                f"all {kind.capacity} of {short_name(kind)}. Remove per_card."
            )
    obstacle = _obstacle_to_sharing(facts, card, pools, asked) if len(pools) > 1 else None
    return obstacle and f"pools {listing(pool.name for pool in pools)} share {card.address}, but {obstacle}"


def _shares_an_instance(card: Card, kind: VgpuType) -> bool:
    """Such a type has no profile of its own, and more of it fit than any card has compute slices for."""
    name = instance_profile(kind.name) or ""
    if not card.mig or find_profile(card.mig.profiles, name):
        return False
    shape = parse_profile(name)
    return shape is not None and shape[0] * kind.capacity > _MOST_COMPUTE_SLICES


def _time_sliced_mig(pool: Pool, kind: VgpuType, card: Card, types: Sequence[VgpuType]) -> str:
    whole = [short_name(other) for other in types if other.mig_backed and not _shares_an_instance(card, other)]
    return (
        f"pool {pool.name} asks for {short_name(kind)} on {card.address}, which puts several vGPUs on one MIG "
        f"instance. That is not supported. Use {listing([*whole, 'a time-sliced type'], 'or')}."
    )


def _obstacle_to_sharing(facts: HostFacts, card: Card, pools: Sequence[Pool], asked: Asked) -> str | None:
    if card.mechanism.makes_pci_devices:
        return (
            "its driver uses vendor VFIO, and on that path Nova gives all VFs of a card one class. "
            f"{_OWN_CARDS} To mix profiles on a card, use a host whose driver makes mdevs."
        )
    if not all(pool.is_vgpu for pool in pools) or card.mechanism.is_on_pf:
        return f"only a card with mdevs on VFs can serve several. {_OWN_CARDS}"
    if len({kind.mig_backed for _, kind in asked}) > 1:
        return f"a card in MIG mode has no time-sliced types. {_OWN_CARDS}"
    if mig_instances(asked):
        return _mig_obstacle(facts, card, asked)
    if len({kind.framebuffer_mb for _, kind in asked}) > 1:
        return _mixed_size_obstacle(facts, card, asked)
    total, room = sum(count_for(*each) for each in asked), min((kind.capacity for _, kind in asked), default=0)
    return f"they ask for {total}, and only {room} fit. Lower per_card." if total > room else None


def _mig_obstacle(facts: HostFacts, card: Card, asked: Asked) -> str | None:
    capacities = {name: kind.capacity for kind in types_of(facts, card) if (name := instance_profile(kind.name))}
    offered = (card.mig and card.mig.profiles) or estimate_profiles(capacities)
    wanted = [profile for name in mig_instances(asked) if (profile := find_profile(offered, name))]
    if place(wanted) is not None:
        return None
    shapes = (
        f"{profile.name} takes {profile.size} from {listing(profile.starts, 'or')}" for profile in dict.fromkeys(wanted)
    )
    return (
        f"{listing(profile.name for profile in wanted)} cannot all be placed on its memory slices "
        f"({'; '.join(shapes)}). Lower per_card."
    )


def _mixed_capacity(kind: VgpuType) -> int:
    """With mixed sizes each vGPU has fixed places, which halve the card again and again."""
    return 1 << max(kind.capacity.bit_length() - 1, 0)


def _mixed_load(asked: Asked) -> Fraction:
    return sum((Fraction(count_for(pool, kind), _mixed_capacity(kind)) for pool, kind in asked), Fraction())


def _mixed_size_obstacle(facts: HostFacts, card: Card, asked: Asked) -> str | None:
    if card.mixed_sizes is None and card.vgpu_types and "nvidia-smi" in facts.tools:
        return f"nvidia-smi does not show that it can mix vGPU sizes. {_OWN_CARDS}"
    if _mixed_load(asked) <= 1:
        return None
    shares = listing(f"one {short_name(kind)} takes 1/{_mixed_capacity(kind)}" for _, kind in asked)
    return f"with mixed sizes {shares} of the card, and they ask for {_mixed_load(asked)} of it. Lower per_card."


def _too_many(pool: Pool, kind: VgpuType, card: Card, types: Sequence[VgpuType]) -> str:
    same_series = [other for other in types if other.name[-1] == kind.name[-1] and other.mig_backed == kind.mig_backed]
    enough = [other for other in same_series if other.capacity >= count_for(pool, kind)]
    best = max(enough, key=lambda other: other.framebuffer_mb or 0, default=None)
    way_out = f"Lower per_card, or use {short_name(best)} ({best.capacity} fit)." if best else "Lower per_card."
    return (
        f"pool {pool.name} asks for {pool.per_card} on {card.address}, "
        f"but only {kind.capacity} of {short_name(kind)} fit. {way_out}"
    )
