"""One compute host's plan, as far as it does not depend on other hosts."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import dataclass

from ...module_utils._host.reconcile import Work, work_for_layout
from ...module_utils._host.steps import CreateInstances, DestroyInstance, SetMigMode, SetMixedSizes, SetVfs
from ...module_utils._model.cloud import Provider
from ...module_utils._model.errors import GpuError
from ...module_utils._model.hardware import NVIDIA, HostFacts
from ...module_utils._model.nova import NovaChange, Service
from .._nova import features
from .._nova.names import Route
from .._nova.offers import offers_of
from .assignment import assign
from .cards import plan_card, release_card
from .compute_settings import DeviceLines
from .pools import PASSTHROUGH, Pool, parse_pools
from .shares import CardPlan, Share
from .standing import Standing
from .survey import Survey
from .withdrawal import Withdrawal, plan_withdrawal

_NVIDIA_SMI_STEPS = (SetMigMode, SetMixedSizes, CreateInstances, DestroyInstance)
_NVSWITCHES = ("10de:1af1", "10de:22a3")


@dataclass(frozen=True)
class HostPlan:
    survey: Survey
    now: Standing
    root: Provider | None
    pools: tuple[Pool, ...]
    cards: tuple[CardPlan, ...]
    work: Work
    withdrawal: Withdrawal
    lines: DeviceLines
    devices: NovaChange  # its device lines in the end
    interim: NovaChange  # its device lines while the cards change
    warnings: tuple[str, ...]

    @property
    def shares(self) -> list[Share]:
        return [share for card in self.cards for share in card.shares]

    @property
    def provisional(self) -> bool:
        return any(card.provisional for card in self.cards)

    def uses(self, route: Route) -> bool:
        return any(share.route is route for share in self.shares)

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


def plan_host(survey: Survey, facts: HostFacts, root: Provider | None, providers: Sequence[Provider]) -> HostPlan:
    pools, settings = parse_pools(survey.pools), survey.settings(Service.COMPUTE)
    offers = offers_of(settings, facts, survey.release)
    now = Standing(facts, survey.release, offers, settings.report_in_placement, providers)
    assignment = assign(facts, pools)
    cards = (
        *(plan_card(now, address, sharers) for address, sharers in assignment.pools_by_card.items()),
        *(release_card(facts, address) for address in assignment.released),
    )
    for card in cards:
        for share in card.shares:
            _check_options(share, survey)
    work = work_for_layout(facts, [card.layout for card in cards])
    withdrawal = plan_withdrawal(now, cards, work)
    lines = DeviceLines(now, settings, cards, withdrawal.untouched)
    staying = {(offer.route, offer.address) for offer in offers if offer not in withdrawal.offers}
    kept = [offer for card in cards for share in card.shares for offer in share.offers]
    interim = lines.change([offer for offer in kept if (offer.route, offer.address) in staying])
    warnings = (*assignment.warnings, *work.warnings, *withdrawal.warnings, *_split_board(facts, cards))
    return HostPlan(
        survey,
        now,
        root,
        pools,
        cards,
        work,
        withdrawal,
        lines,
        lines.change(),
        interim,
        warnings,
    )


def _check_options(share: Share, survey: Survey) -> None:
    pool, release = share.pool, survey.release
    if share.route is Route.MDEV:
        for key, value in (("numa_policy", pool.numa_policy), ("one_time_use", pool.one_time_use)):
            if value:
                raise GpuError(f"pool {pool.name} is made of mdevs, for which Nova has no {key}. Remove it.")
        if pool.live_migratable:
            features.MDEV_LIVE_MIGRATION.require(release, f"Remove live_migratable from pool {pool.name}.")
        return
    if pool.resource_class == "VGPU":
        raise GpuError(f"pool {pool.name} has the class VGPU, which belongs to mdevs. Use PGPU, or leave it out.")
    if pool.live_migratable is not None:
        features.PCI_LIVE_MIGRATION.require(release, f"Remove live_migratable from pool {pool.name}.")
    if pool.one_time_use and share.device_type == "type-VF":
        raise GpuError(f"pool {pool.name} is made of VFs, on which Nova refuses one_time_use. Remove it.")
    if pool.one_time_use:
        features.ONE_TIME_USE.require(release, f"Remove one_time_use from pool {pool.name}.")
    if pool.numa_policy == "socket":
        features.SOCKET_POLICY.require(release, f"Give pool {pool.name} another numa_policy.")


def _split_board(facts: HostFacts, cards: Sequence[CardPlan]) -> list[str]:
    if not any(function.pci_id in _NVSWITCHES for function in facts.functions):
        return []
    whole = [share for card in cards for share in card.shares if share.pool.profile == PASSTHROUGH]
    board = [card for card in facts.cards if card.vendor_id == NVIDIA]
    sizes = {flavor.gpus for share in whole for flavor in share.pool.flavors}
    if not whole or (
        len(whole) == len(board) and len({share.pool.name for share in whole}) == 1 and sizes <= {len(board)}
    ):
        return []
    return [
        "its GPUs are joined by NVSwitches, and the pools split the board between guests. "
        "Unless Fabric Manager runs with FABRIC_MODE=1 and activates partitions, CUDA fails there with error 802."
    ]
