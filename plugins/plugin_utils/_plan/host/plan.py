"""One compute host's plan, as far as it does not depend on other hosts."""

from __future__ import annotations

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace

from ....module_utils._cards.changes import CreateInstances, DestroyInstance, SetMigMode, SetMixedSizes, SetVfs
from ....module_utils._cards.reconcile import Work, work_for_layout
from ....module_utils._model.cloud import Flavor, Provider
from ....module_utils._model.errors import GpuError, concerning
from ....module_utils._model.hardware import NVIDIA, HostFacts
from ....module_utils._model.layout import Use
from ....module_utils._model.nova import NovaChange, Service
from ....module_utils._model.quarantine import Quarantined
from ..._config.pools import Pool
from ..._fleet.servers import Servers
from ..._fleet.survey import Survey
from ..._nova import features
from ..._nova.names import VGPU, AttachmentType
from .assigned_host import AssignedHost, assign_host, node_name
from .assignment import Assignment
from .board import BoardPlan, partition_subsets, plan_board
from .cards import plan_card, release_card
from .cards_in_use import left_if_held
from .compute_settings import DeviceLines
from .current_state import CurrentState
from .kept_classes import recording_classes, with_classes
from .machine_type import machine_type_warnings, machine_types
from .mdev_to_vfio import refuse_reused_class
from .pool_classes import pool_classes
from .preparation import Preparation
from .quarantine import Quarantine, quarantined_card
from .shares import BlockedReason, CardPlan, PoolShare
from .subsets import with_subsets
from .vgpus import unreadable_mdevs
from .withdrawal import Withdrawal, plan_withdrawal

_NVIDIA_SMI_STEPS = (SetMigMode, SetMixedSizes, CreateInstances, DestroyInstance)


@dataclass(frozen=True)
class HostPlan:
    survey: Survey
    now: CurrentState
    root: Provider | None
    pools: tuple[Pool, ...]
    cards: tuple[CardPlan, ...]
    work: Work
    board: BoardPlan
    withdrawal: Withdrawal
    lines: DeviceLines
    devices: NovaChange  # its device lines in the end
    interim: NovaChange  # its device lines while the cards change
    warnings: tuple[str, ...]
    preparation: Preparation  # while that is needed, all else here is foreseen
    quarantine: Quarantine
    restored: tuple[Quarantined, ...]  # cards that return and are in no pool: they are offered as they were

    @property
    def node(self) -> str:
        return node_name(self.survey, self.root)

    @property
    def shares(self) -> list[PoolShare]:
        return [share for card in self.cards for share in card.shares]

    @property
    def provisional(self) -> bool:
        return any(card.provisional for card in self.cards)

    @property
    def held_cards(self) -> list[CardPlan]:
        return [card for card in self.cards if card.blocked is BlockedReason.HELD]

    def uses(self, attachment: AttachmentType) -> bool:
        return any(share.attachment is attachment for share in self.shares)

    def missing_tools(self) -> list[str]:
        facts = self.now.facts
        steps = [step for steps in self.work.steps.values() for step in steps]
        sets_vfs = [step.address for step in steps if isinstance(step, SetVfs)]
        # Only nvidia-smi can name the types of a vendor VFIO card that is full.
        unnamed = [card for card in self.cards if card.provisional and card.layout.vendor_vgpus and not steps]
        needed = {
            "sriov-manage": any(facts.function(address).vendor_id == NVIDIA for address in sets_vfs),
            "nvidia-smi": bool(unnamed) or any(isinstance(step, _NVIDIA_SMI_STEPS) for step in steps),
        }
        return [tool for tool, need in needed.items() if need and tool not in facts.tools]


def plan_host(
    survey: Survey,
    facts: HostFacts,
    root: Provider | None,
    providers: Sequence[Provider],
    *,
    servers: Servers | None = None,
) -> HostPlan:
    """Plan one host without a look at other hosts."""
    assigned = assign_host(survey, facts, root, providers, servers=servers)
    return plan_assigned_host(assigned, pool_classes([assigned]).by_pool, flavors=())


def plan_assigned_host(assigned: AssignedHost, classes: Mapping[str, str], flavors: Sequence[Flavor]) -> HostPlan:
    """`classes` has the resource class of each pool that keeps an earlier one."""
    assigned = with_classes(assigned, classes)
    survey, now, pools = assigned.survey, assigned.now, assigned.pools
    assignment, quarantine = assigned.assignment, assigned.quarantine
    facts, offers, settings = now.facts, now.offers, survey.settings(Service.COMPUTE)
    cards = _plan_cards(now, assignment, quarantine)
    cards = tuple(recording_classes(card, classes) for card in cards)
    cards = with_subsets(facts, cards, pools, of_gpus=partition_subsets(facts))
    for share in (share for card in cards for share in card.shares):
        with concerning(share.card.address):
            refuse_reused_class(now, share, flavors)
            _check_options(share, survey)
    cards = tuple(left_if_held(now, card, pools) for card in cards)
    work = work_for_layout(now.facts, [card.layout for card in cards if not card.blocked])
    board = plan_board(now, cards, pools)
    withdrawal = plan_withdrawal(now, cards, work, board.disturbed)
    unplanned = {card.address for card in facts.cards} - {card.layout.address for card in cards}
    restored = tuple(record for record in quarantine.returning if record.address in unplanned and not record.pools)
    former = [offer for record in restored for offer in record.offers]
    offered = {offer.address for offer in offers}
    lines = DeviceLines(now, settings, cards, withdrawal.untouched, [o for o in former if o.address not in offered])
    staying = {(offer.attachment, offer.address) for offer in offers if offer not in withdrawal.offers}
    kept = [offer for card in cards for share in card.shares for offer in share.offers]
    interim = lines.change({offer for offer in kept if (offer.attachment, offer.address) in staying})
    warnings = (
        *assignment.warnings,
        *quarantine.warnings,
        *(f"{card.trouble}." for card in cards if card.blocked is BlockedReason.QUARANTINED),
        *work.warnings,
        *withdrawal.warnings,
        *lines.warnings(),
        *board.warnings,
        *machine_type_warnings(survey, cards),
        *_mdev_warnings(now, cards),
    )
    return HostPlan(
        survey=survey,
        now=now,
        root=assigned.root,
        pools=pools,
        cards=cards,
        work=work,
        withdrawal=withdrawal,
        lines=lines,
        devices=replace(lines.change(), machine_types=machine_types(survey, cards)),
        board=board,
        interim=interim,
        warnings=warnings,
        preparation=assigned.preparation,
        quarantine=quarantine,
        restored=restored,
    )


def _plan_cards(now: CurrentState, assignment: Assignment, quarantine: Quarantine) -> tuple[CardPlan, ...]:
    """A quarantined card that is dead or missing is planned as any such card, so that its slot is saved."""
    pooled, living = assignment.pools_by_card, {card.address for card in now.facts.cards if not card.dead}
    cards = {
        record.address: quarantined_card(now.facts, record, [pool.name for pool in pooled.get(record.address, ())])
        for record in quarantine.staying
        if record.address in living or record.address not in (*pooled, *assignment.released)
    }
    for address, pools in pooled.items():
        if address not in cards:
            with concerning(address):
                cards[address] = plan_card(now, address, pools)
    cards |= {address: release_card(now.facts, address) for address in assignment.released if address not in cards}
    cards |= {address: release_card(now.facts, address, Use.CLEARED) for address in assignment.cleared}
    return tuple(cards.values())


def _check_options(share: PoolShare, survey: Survey) -> None:
    pool, release = share.pool, survey.release
    if share.attachment is AttachmentType.MDEV:
        for key, value in (("numa_policy", pool.numa_policy), ("one_time_use", pool.one_time_use)):
            if value:
                raise GpuError(f"pool {pool.name} is made of mdevs, for which Nova has no {key}. Remove it.")
        if pool.live_migratable:
            features.MDEV_LIVE_MIGRATION.require(release, f"Remove live_migratable from pool {pool.name}.")
        return
    if pool.resource_class == VGPU:
        raise GpuError(f"pool {pool.name} has the class VGPU, which belongs to mdevs. Use PGPU, or leave it out.")
    if pool.live_migratable is not None:
        features.PCI_LIVE_MIGRATION.require(release, f"Remove live_migratable from pool {pool.name}.")
    if pool.one_time_use and share.device_type == "type-VF":
        raise GpuError(f"pool {pool.name} is made of VFs, on which Nova refuses one_time_use. Remove it.")
    if pool.one_time_use:
        features.ONE_TIME_USE.require(release, f"Remove one_time_use from pool {pool.name}.")
    if pool.numa_policy == "socket":
        features.SOCKET_POLICY.require(release, f"Give pool {pool.name} another numa_policy.")


def _mdev_warnings(now: CurrentState, cards: Sequence[CardPlan]) -> list[str]:
    fault = unreadable_mdevs(now)
    return [fault] if fault and any(card.layout.use is Use.VGPU for card in cards) else []
