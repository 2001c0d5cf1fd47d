"""What becomes of one card: its layout on the host, and what Nova offers of it."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import dataclass, replace

from ...module_utils._host.reconcile import known_mdevs, mdevs_for, trouble_with
from ...module_utils._model.errors import GpuError
from ...module_utils._model.hardware import Card, HostFacts, Mechanism, VgpuType
from ...module_utils._model.layout import CardLayout, Use
from ...module_utils._model.profiles import short_name
from ...module_utils._model.release import Release
from .._nova import features
from .._nova.device_spec import device_type
from .._nova.names import VGPU, Route
from .._nova.offers import Offer
from .fit import count_for, misfit
from .matching import type_for
from .pools import PASSTHROUGH, SRIOV, Pool
from .standing import Standing


@dataclass(frozen=True)
class Share:
    """One pool's part of one card."""

    pool: Pool
    route: Route
    resource_class: str
    capacity: int | None  # None while the card hides its types
    functions: tuple[str, ...] = ()  # those that Nova is told of
    kind: VgpuType | None = None
    per_function: int = 1  # more only for mdevs on a PF
    pci_id: str | None = None  # on the PCI route, what its alias must say
    device_type: str | None = None

    @property
    def offers(self) -> list[Offer]:
        mdev_type = self.kind.id if self.kind and self.route is Route.MDEV else None
        return [Offer(address, self.route, self.resource_class, mdev_type) for address in self.functions]


@dataclass(frozen=True)
class CardPlan:
    layout: CardLayout
    shares: tuple[Share, ...] = ()
    provisional: bool = False  # it must be prepared and probed again before its functions are known
    trouble: str | None = None  # why it is out of service


def plan_card(now: Standing, address: str, pools: Sequence[Pool]) -> CardPlan:
    facts, release = now.facts, now.release
    card, saved = facts.card(address), facts.saved(address)
    use = Use.PASSTHROUGH if pools[0].profile == PASSTHROUGH else Use.VGPU
    names = tuple(pool.name for pool in pools)
    if card is None or card.dead:
        layout = replace(saved or CardLayout(address, use, card.pci_id if card else None), pools=names)
        return CardPlan(layout, trouble=trouble_with(facts, layout))
    if reason := misfit(facts, card, pools):
        raise GpuError(reason)
    layout = CardLayout(address, use, card.pci_id, names)
    if use is Use.PASSTHROUGH:
        _require_isolation(facts, card)
        share = Share(
            pools[0],
            Route.PCI,
            pools[0].resource_class,
            1,
            (address,),
            pci_id=card.pci_id,
            device_type=device_type(card),
        )
        return CardPlan(layout, (share,))
    _refuse_unsupported(facts, card, pools)
    features.MDEV_ADDRESSES.require(release)
    if card.mechanism in (Mechanism.HIDDEN, Mechanism.SRIOV_MDEV):
        _require_isolation(facts, card)
    if not card.mdev_parents:
        return _provisional_plan(facts, card, layout, pools, release)
    return _mdev_plan(now, card, layout, pools)


def release_card(facts: HostFacts, address: str) -> CardPlan:
    card, saved = facts.card(address), facts.saved(address)
    layout = CardLayout(address, Use.RELEASED, saved.pci_id if saved else None)
    return CardPlan(layout, trouble=None if card and not card.dead else trouble_with(facts, layout))


def _require_isolation(facts: HostFacts, card: Card) -> None:
    if card.iommu_group is None:
        raise GpuError(
            f"{card.address} has no IOMMU group. Turn the IOMMU on in the firmware and, on Intel, "
            "add intel_iommu=on to the kernel's command line."
        )
    if facts.iommu.interrupts_isolated is False and not facts.iommu.allow_unsafe_interrupts:
        raise GpuError(
            f"no guest could start with {card.address}: interrupt remapping is off. Turn it on in the firmware."
        )


def _refuse_unsupported(facts: HostFacts, card: Card, pools: Sequence[Pool]) -> None:
    for pool in pools:
        kind = type_for(facts, card, pool)
        if pool.profile == SRIOV or card.mechanism is Mechanism.VENDOR_VFIO or (kind and kind.mig_backed):
            needs = "plain SR-IOV" if pool.profile == SRIOV else "MIG" if kind and kind.mig_backed else "vendor VFIO"
            raise GpuError(f"pool {pool.name} needs {needs} on {card.address}, which this release cannot set up.")


def _mdev_class(pool: Pool, release: Release) -> str:
    if pool.resource_class == "PGPU":
        raise GpuError(f"pool {pool.name} has the class PGPU, which Nova refuses for mdevs. Use VGPU, or leave it out.")
    if pool.resource_class not in (VGPU, pool.own_name):
        features.MDEV_CLASS.require(release, f"Remove resource_class from pool {pool.name}.")
    return pool.resource_class if features.MDEV_CLASS.is_in(release) else VGPU


def _provisional_plan(
    facts: HostFacts, card: Card, layout: CardLayout, pools: Sequence[Pool], release: Release
) -> CardPlan:
    """Prepare the card, and bring back what was saved: after a reboot, stopped guests wait for those mdevs."""
    if card.driver == "nvidia" and card.mechanism is Mechanism.NONE:
        cure = "Check nvidia-vgpud" if facts.vgpu_driver else "Replace the driver with NVIDIA's vGPU host driver"
        raise GpuError(f"pool {pools[0].name} needs vGPU types, and the driver of {card.address} shows none. {cure}.")
    saved = facts.saved(card.address)
    sriov = card.mechanism is Mechanism.HIDDEN or bool(saved and saved.sriov)
    shares = []
    for pool in pools:
        kind = type_for(facts, card, pool)
        capacity = count_for(pool, kind) if kind else pool.per_card
        shares.append(Share(pool, Route.MDEV, _mdev_class(pool, release), capacity, kind=kind))
    return CardPlan(replace(layout, sriov=sriov, mdevs=saved.mdevs if saved else ()), tuple(shares), provisional=True)


def _mdev_plan(now: Standing, card: Card, layout: CardLayout, pools: Sequence[Pool]) -> CardPlan:
    facts, release = now.facts, now.release
    free, shares, mdevs = list(card.mdev_parents), [], []
    for pool, kind in ((pool, kind) for pool in pools if (kind := type_for(facts, card, pool))):
        if not card.mdevs and not kind.creatable:
            raise GpuError(
                f"{card.address} is empty, yet has no room for {short_name(kind)}. "
                f"If it is in MIG mode, run `nvidia-smi -i {card.address} -mig 0`."
            )
        count = count_for(pool, kind)
        parents = _choose_parents(now, card, kind, free)[:count]
        parents.sort(key=card.mdev_parents.index)
        free = [parent for parent in free if parent not in parents]
        mdevs += [mdev for parent in parents for mdev in mdevs_for(facts, card, parent, kind.id, count // len(parents))]
        shares.append(
            Share(pool, Route.MDEV, _mdev_class(pool, release), count, tuple(parents), kind, count // len(parents))
        )
    return CardPlan(replace(layout, sriov=card.mechanism is Mechanism.SRIOV_MDEV, mdevs=tuple(mdevs)), tuple(shares))


def _choose_parents(now: Standing, card: Card, kind: VgpuType, free: list[str]) -> list[str]:
    """In the order in which they should be kept, so that guests and existing mdevs stay where they are."""
    known = known_mdevs(now.facts, card)
    offered = {offer.address for offer in now.offers if offer.mdev_type == kind.id}

    def rank(parent: str) -> tuple[bool, ...]:
        here = [mdev for mdev in known if mdev.parent == parent]
        ours = [mdev.uuid for mdev in here if mdev.type == kind.id]
        provider = now.provider(Route.MDEV, parent)
        in_use, taken = bool(now.facts.users_of(*ours)), bool(here and not ours)
        return (not in_use, taken, not (provider and provider.consumers), not ours, parent not in offered)

    return sorted(free, key=rank)
