"""Rules that compare the cards and Nova's settings with gpu_pools."""

from __future__ import annotations

from collections.abc import Iterator

from ....module_utils._model.errors import GpuError
from ....module_utils._model.nova import Service
from ....module_utils._model.wording import listing
from ..._deployers.change import INPUT_DEPLOYERS
from ..._fleet.compute_host import ComputeHost
from ..._fleet.fleet import Fleet
from ..._fleet.host import Host
from ..._fleet.survey import CONTROLLER_SERVICES
from ..._fleet.unknown import Unknown
from ..._nova import features
from ..._nova.names import AttachmentType
from ..._plan.fleet.plan import Request, needs, plan_fleet
from ..._plan.host.plan import HostPlan, plan_host
from ..._plan.host.shares import BlockedReason, CardPlan
from ..applying import change, loading
from ..findings import Problem
from ..phrases import PROVISION, some
from ..register import on_compute, on_fleet, on_host


@on_compute("layout-drift")
def drift(host: ComputeHost) -> Iterator[Problem]:
    if not host.record.pools:
        raise Unknown("gpu_pools is not set.")
    host.config(Service.COMPUTE)
    root = host.root if host.is_in_placement else None
    try:
        providers = host.cloud.children[root.uuid] if root else ()
        plan = plan_host(host.survey, host.facts, root, providers, servers=host.fleet.servers_for_plans)
        writes_nova = host.survey.writes_nova
    except GpuError as error:
        named = host.card_at(error.address) if error.address else None
        cards = (named.address,) if named else ()
        cause = f"gpu_pools cannot be applied here: {error}"
        yield Problem(cards[0] if cards else host.name, cause, f"Mend that, then run {PROVISION}.", cards=cards)
        return
    for card in plan.cards:
        address = card.layout.address
        differences = [str(step) for step in plan.work.steps.get(address, ())]
        # Where someone else applies Nova's settings, that difference is config-pending.
        differences += _offer_differences(host, plan, card) if writes_nova and not card.trouble else []
        if differences:
            cause = f"To match gpu_pools it would have to {some(differences)}."
            yield Problem(address, cause, f"Run {PROVISION}, first with `--check --diff`.", cards=(address,))
        elif card.blocked is BlockedReason.HELD:
            cause = f"It cannot change to match gpu_pools yet. {card.trouble}"
            yield Problem(address, cause, f"Once its guests have left, run {PROVISION}.", cards=(address,))
        elif card.trouble and not host.facts.card(address):
            cause = f"Pool {listing(card.layout.pools)} has a slot for it, but {card.trouble}."
            yield Problem(address, cause, f"Reseat or replace the card, then run {PROVISION}.", cards=(address,))


def _offer_differences(host: ComputeHost, plan: HostPlan, card: CardPlan) -> list[str]:
    now = {(offer.attachment, offer.address, offer.mdev_type): offer for offer in plan.now.offers}
    # Before Placement schedules PCI devices, a pool's class is not written.
    has_class = {AttachmentType.MDEV: True, AttachmentType.PCI: features.PCI_IN_PLACEMENT.is_in(host.release)}
    lacking = [
        wanted.address
        for wanted in (offer for share in card.shares for offer in share.offers)
        if not (offer := now.get((wanted.attachment, wanted.address, wanted.mdev_type)))
        or (has_class[offer.attachment] and offer.resource_class != wanted.resource_class)
    ]
    own = host.facts.card(card.layout.address)
    extra = [offer.address for offer in plan.withdrawal.offers if own and host.card_at(offer.address) is own]
    return [f"{verb} {some(which)} in Nova" for verb, which in (("withdraw", extra), ("offer", lacking)) if which]


@on_host("config-pending")
def restart_pending(host: Host) -> Iterator[Problem]:
    if stale := [config for config in host.configs if config.restart_pending or config.stale]:
        names = listing(config.service.value for config in stale)
        fix = f"To load them, {loading(host, stale)}."
        yield Problem(
            host.name, f"The files of {names} changed after it started, so it may run with other settings.", fix
        )
    host.require_all_configs()


@on_fleet("config-pending")
def deployer_pending(fleet: Fleet) -> Iterator[Problem]:
    computes = [host for host in fleet.seen_computes if host.record.pools]
    hosts = {host.name: host for host in (*computes, *fleet.controllers) if host.record.nova}
    try:
        waiting = [host for host in hosts.values() if computes and host.record.in_run and not host.survey.writes_nova]
        if not waiting:
            return
        surveys = [host.survey for host in hosts.values()]
        names = [host.name for host in fleet.computes], [host.name for host in fleet.controllers]
        plan = plan_fleet(Request(surveys, *names, fleet.snapshot.cloud, check_mode=True, configures_nova=False))
        roles = ((plan.compute_changes, [Service.COMPUTE]), (plan.controller_changes, CONTROLLER_SERVICES))
        for host in waiting:
            if any(host.name in changes and needs(host.survey, changes[host.name], each) for changes, each in roles):
                cause = "Nova does not yet have the settings that gpu_pools gives it."
                yield Problem(host.name, cause, _applying(host), host=host.name)
    except GpuError as error:
        raise Unknown(f"gpu_pools gives no plan. {error}") from error


def _applying(host: Host) -> str:
    if (deployer := host.survey.named_deployer) in INPUT_DEPLOYERS:
        if host.record.deployer_dir:
            return f"Run {PROVISION}, and then any command for {deployer} that it prints."
        return f"Run {PROVISION} with gpu_nova_deployer_dir set, and then the command for {deployer} that it prints."
    edit = f"Run {PROVISION}, and apply nova/{host.name}.conf from its report"
    return change(host, host.nova.services[0], edit) if host.nova.services else f"{edit}."
