"""Why a host waits, and what the operator can do about it."""

from __future__ import annotations

from collections.abc import Iterator, Sequence

from ...module_utils._cards.reconcile import waits_for_reset
from ...module_utils._model.nova import OPENSTACK_HELM, OTHER_DEPLOYER, PACKAGES, SUNBEAM, NovaChange, Service
from ...module_utils._model.wording import listing
from .._deployers.change import INPUT_DEPLOYERS, DeployerChange
from .._deployers.edits import instruction_for
from .._fleet.survey import CONTROLLER_SERVICES, FILES, Survey
from .._steps.stages import Pending, PendingReason
from .fleet.deployer_changes import DeployerChanges, waits_to_withdraw
from .fleet.plan import FleetPlan, needs
from .host.plan import HostPlan
from .host.unseen_nova import NOT_FOUND, is_unseen
from .tool_notes import where_settings_go

_HOSTS_SHOWN = 5
# By the detected deployer, those that leave the same traces on a host.
_LOOKING_ALIKE = {"kolla": "kolla, kayobe or osism", OPENSTACK_HELM: "openstack_helm or atmosphere"}


def compute_pending(plan: FleetPlan, host: HostPlan, deployers: DeployerChanges) -> tuple[Pending, ...]:
    if reason := plan.holds.get(host.survey.name):
        return (Pending(PendingReason.UNSAFE_RESTART, reason), *_waiting_cards(host))
    if host.preparation.is_needed:
        return (Pending(PendingReason.REBOOT, host.preparation.note),)
    nova = _waiting_for_nova(plan, host, deployers)
    return (nova, *_waiting_cards(host)) if nova else tuple(_waiting_cards(host))


def controller_pending(plan: FleetPlan, survey: Survey, deployers: DeployerChanges) -> tuple[Pending, ...]:
    """The controllers wait together, because all must agree on the aliases."""
    if not needs(survey, plan.controller_changes[survey.name], CONTROLLER_SERVICES):
        return ()
    if reason := plan.holds.get(survey.name):
        return (Pending(PendingReason.UNSAFE_RESTART, reason),)
    if held := [each.name for each in plan.scope.controllers if each.name in plan.holds]:
        text = f"The controllers' settings wait for {listing(held[:_HOSTS_SHOWN])}."
        return (Pending(PendingReason.OTHER_HOSTS, text),)
    if computes := deployers.computes_to_await[:_HOSTS_SHOWN]:
        text = f"The controllers' settings wait for those of {listing(computes)}. Apply those, and run again."
        return (Pending(PendingReason.OTHER_HOSTS, text),)
    if survey.writes_nova:
        return ()
    inputs, change = deployers.for_controller(survey), plan.controller_changes[survey.name]
    text = _how_to_apply(survey, inputs, file="conf", change=change, services=CONTROLLER_SERVICES)
    return (Pending(PendingReason.DEPLOYER, text),)


def _waiting_for_nova(plan: FleetPlan, host: HostPlan, deployers: DeployerChanges) -> Pending | None:
    survey, compute = host.survey, host.survey.nova.config(Service.COMPUTE)
    if waits_to_withdraw(host):
        return Pending(PendingReason.WITHDRAWAL, _compute_note(plan, host, deployers))
    if is_unseen(host):
        return Pending(PendingReason.NOVA_MISSING, f"{NOT_FOUND} The settings for it are in nova/{survey.name}.conf.")
    if compute is None and survey.is_leaving:
        return None
    if compute is None:
        text = f"nova-compute was not found. Install it and run again; its settings are in nova/{survey.name}.conf."
        return Pending(PendingReason.NOVA_MISSING, text)
    is_behind = needs(survey, plan.compute_changes[survey.name], [Service.COMPUTE])
    if (is_behind or (compute.stale and survey.writes_nova)) and not survey.restarts_compute:
        return Pending(PendingReason.DEPLOYER, _compute_note(plan, host, deployers))
    if survey.is_leaving:
        return None
    if compute.running is False:
        return Pending(PendingReason.NOVA_STOPPED, "nova-compute is stopped. Start it, and run again.")
    if plan.scope.cloud and not host.root:
        text = "Placement does not know this host yet. Start nova-compute, and run again."
        return Pending(PendingReason.NOT_IN_PLACEMENT, text)
    return None


def _waiting_cards(host: HostPlan) -> Iterator[Pending]:
    for card in host.cards:
        address = card.layout.address
        found = host.now.facts.card(address)
        if found and waits_for_reset(found, card.layout):
            yield Pending(PendingReason.CARD_RESET, f"{card.trouble}. Then run again.")
        elif card.provisional and address not in host.work.steps:
            text = f"{address} does not show its vGPU types. Check `nvidia-smi vgpu -s`, and run again."
            yield Pending(PendingReason.TYPES_HIDDEN, text)


def _compute_note(plan: FleetPlan, host: HostPlan, deployers: DeployerChanges) -> str:
    survey = host.survey
    if survey.writes_nova:
        return "No known unit runs nova-compute, so it was not restarted. Restart it, and run again."
    file, change = "conf", plan.compute_changes[survey.name]
    if host.withdrawal.offers:
        file, change = "first.conf", host.interim
    note = deployers.obstacle(host) or _how_to_apply(
        survey, deployers.due_for_compute(host), file=file, change=change, services=[Service.COMPUTE]
    )
    if host.withdrawal.offers:
        return f"Devices must leave Nova before their cards change. {note}"
    if waits_to_withdraw(host):
        reason = "No card can change yet, because nova-compute has not restarted since its files changed."
        return f"{reason} {note if survey.destination else 'Restart it, and run again.'}"
    return note


def _how_to_apply(
    survey: Survey, inputs: DeployerChange | None, *, file: str, change: NovaChange, services: Sequence[Service]
) -> str:
    stale = list(dict.fromkeys(config.service.value for config in survey.configs(*services) if config.stale))
    restart = f" These have not restarted since their files changed: {listing(stale)}." if stale else ""
    if inputs:
        return f"{instruction_for(inputs)} and run this again.{restart}"
    note = f"Apply nova/{survey.name}.{file} from the report, restart Nova's services, and run again.{restart}"
    if survey.tool:
        sentences = [
            note,
            f"{survey.tool.title} writes Nova's files here.",
            *where_settings_go(survey, change, services),
        ]
        if not survey.named_deployer and survey.nova.deployer != SUNBEAM:
            sentences.append(f"If {survey.tool.title} no longer runs, set gpu_nova_deployer to packages.")
        return " ".join(sentences)
    deployer = survey.named_deployer or survey.nova.deployer
    if deployer in (None, FILES, PACKAGES, OTHER_DEPLOYER):
        return note
    if deployer not in INPUT_DEPLOYERS:
        owner = f"{deployer.title()} writes Nova's files here."
        return f"{note} {owner} If it no longer does, set gpu_nova_deployer to packages."
    choice = survey.named_deployer or _LOOKING_ALIKE.get(deployer, deployer)
    return f"{note} To have its inputs written, set gpu_nova_deployer to {choice}, and gpu_nova_deployer_dir."
