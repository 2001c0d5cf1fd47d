"""One compute host's plan, as far as it does not depend on other hosts."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import dataclass

from ...module_utils._host.nvidia import DRIVER as NVIDIA_DRIVER
from ...module_utils._host.reconcile import Work, work_for_layout
from ...module_utils._host.steps import SetVfs
from ...module_utils._model.cloud import Provider
from ...module_utils._model.errors import GpuError
from ...module_utils._model.hardware import HostFacts
from ...module_utils._model.nova import NovaChange, Service
from .._nova import features
from .._nova.names import Route
from .._nova.offers import offers_of
from .assignment import assign
from .cards import CardPlan, Share, plan_card, release_card
from .compute_settings import DeviceLines
from .pools import Pool, parse_pools
from .standing import Standing
from .survey import Survey
from .withdrawal import Withdrawal, plan_withdrawal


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
        steps = [step for steps in self.work.steps.values() for step in steps if isinstance(step, SetVfs)]
        needed = any(facts.function(step.address).driver == NVIDIA_DRIVER for step in steps)
        return ["sriov-manage"] if needed and "sriov-manage" not in facts.tools else []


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
    withdrawal = plan_withdrawal(now, cards)
    work = work_for_layout(facts, [card.layout for card in cards])
    lines = DeviceLines(now, settings, cards, withdrawal.untouched)
    staying = {(offer.route, offer.address) for offer in offers if offer not in withdrawal.offers}
    kept = [offer for card in cards for share in card.shares for offer in share.offers]
    interim = lines.change([offer for offer in kept if (offer.route, offer.address) in staying])
    warnings = (*assignment.warnings, *work.warnings, *withdrawal.warnings)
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
    if pool.one_time_use:
        features.ONE_TIME_USE.require(release, f"Remove one_time_use from pool {pool.name}.")
    if pool.numa_policy == "socket":
        features.SOCKET_POLICY.require(release, f"Give pool {pool.name} another numa_policy.")
