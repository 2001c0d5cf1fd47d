"""Hosts whose Nova settings someone else applies: what their inputs must hold now, and what to tell the operator."""

from __future__ import annotations

from collections.abc import Iterator, Mapping, Sequence
from dataclasses import replace
from typing import Any

from ....module_utils._model.cloud import NOVA_PCI_TRAIT
from ....module_utils._model.data import to_data
from ....module_utils._model.nova import OTHER_DEPLOYER, PACKAGES, NovaChange, Service, ServiceConfig
from ....module_utils._model.wording import listing
from ....module_utils._nova_conf.values import distinct
from ..._deployers.change import INPUT_DEPLOYERS, DeployerChange, Running
from ..._deployers.edits import instruction_for
from ..._fleet.survey import CONTROL_SERVICES, CONTROLLER_SERVICES, FILES, Survey
from ..host.plan import HostPlan
from ..host.unseen_nova import is_unseen, takes_devices
from .plan import FleetPlan


def waits_to_withdraw(host: HostPlan) -> bool:
    """Whether nova-compute may still offer what the cards are to lose, until someone else restarts it."""
    if host.survey.restarts_compute:
        return False
    return bool(host.withdrawal.offers or (_is_stale(host) and (host.withdrawal.providers or host.work.steps)))


def compute_inputs(plan: FleetPlan, host: HostPlan, orders: Mapping[str, Mapping[str, Any]]) -> dict[str, Any]:
    """The interim order also comes before any change of cards: the inputs may hold an offer that was never applied."""
    members = _sharing_inputs(plan, host)
    interim = any(map(waits_to_withdraw, members))
    return {
        "interim_inputs": to_data(_compute_order(plan, host, interim=True)),
        "inputs": to_data(_compute_order(plan, host, interim)),
        "inputs_wait": not interim and any(orders[member.survey.name]["changes_cards"] for member in members),
    }


def controller_inputs(plan: FleetPlan, survey: Survey) -> Any:
    return to_data(_controller_order(plan, survey)) if survey.in_play and not computes_to_await(plan) else None


def all_orders(plan: FleetPlan) -> Iterator[tuple[str, DeployerChange]]:
    """By host, those whose turn has not come included."""
    for host in plan.scope.hosts:
        orders = (_compute_order(plan, host, interim) for interim in (True, False))
        yield from ((host.survey.name, order) for order in orders if order)
    for survey in plan.scope.controllers:
        if survey.in_play and (order := _controller_order(plan, survey)):
            yield survey.name, order


def computes_to_await(plan: FleetPlan) -> list[str]:
    """The computes that the controllers' change must not overtake.

    Once pci_in_placement is on, the scheduler finds no device on a host that does not report. The aliases wait with
    it, because without it they would match another pool's cards.
    """
    configs = [config for survey in plan.scope.controllers for config in survey.configs(*CONTROL_SERVICES)]
    turns_on = plan.scheduling.through_placement and not any(config.settings.pci_in_placement for config in configs)

    def is_silent(host: HostPlan) -> bool:
        compute = host.survey.nova.config(Service.COMPUTE)
        if not plan.compute_changes[host.survey.name].report_in_placement:
            return False
        if compute is None:
            return is_unseen(host) and not any(NOVA_PCI_TRAIT in provider.traits for provider in host.now.providers)
        if host.preparation.is_needed:  # one that offers no device yet has none to lose
            return bool(compute.settings.device_specs) and not compute.settings.report_in_placement
        if host.survey.restarts_compute and host.survey.name not in plan.holds:
            return False
        return not compute.settings.report_in_placement or compute.stale or compute.running is False

    def is_behind(host: HostPlan) -> bool:
        return waits_to_withdraw(host) or (host.survey.name in plan.holds and takes_devices(host))

    return [host.survey.name for host in plan.scope.hosts if is_behind(host) or (turns_on and is_silent(host))]


def held_controllers(plan: FleetPlan) -> list[str]:
    """Those that cannot restart. The others wait with them, since all must agree on the aliases."""
    return [survey.name for survey in plan.scope.controllers if survey.name in plan.holds]


def compute_note(plan: FleetPlan, host: HostPlan) -> str:
    if host.survey.writes_nova:
        return "No known unit runs nova-compute, so it was not restarted. Restart it, and run again."
    interim = any(map(waits_to_withdraw, _sharing_inputs(plan, host)))
    file, configs = "first.conf" if host.withdrawal.offers else "conf", host.survey.configs(Service.COMPUTE)
    note = _obstacle(plan, host, interim) or _note(host.survey, _compute_order(plan, host, interim), file, configs)
    if host.withdrawal.offers:
        return f"Devices must leave Nova before their cards change. {note}"
    if waits_to_withdraw(host):
        reason = "No card can change yet, because nova-compute has not restarted since its files changed."
        return f"{reason} {note if host.survey.target else 'Restart it, and run again.'}"
    return note


def controller_note(plan: FleetPlan, survey: Survey) -> str:
    if held := held_controllers(plan):
        return plan.holds.get(survey.name) or f"The controllers' settings wait for {listing(held[:5])}."
    if computes := computes_to_await(plan):
        return f"The controllers' settings wait for those of {listing(computes[:5])}. Apply those, and run again."
    return _note(survey, _controller_order(plan, survey), "conf", survey.configs(*CONTROLLER_SERVICES))


def _note(survey: Survey, order: DeployerChange | None, file: str, configs: Sequence[ServiceConfig]) -> str:
    stale = list(dict.fromkeys(config.service.value for config in configs if config.stale))
    restart = f" These have not restarted since their files changed: {listing(stale)}." if stale else ""
    if order:
        return f"{instruction_for(order)} and run this again.{restart}"
    note = f"Apply nova/{survey.name}.{file} from the report, restart Nova's services, and run again.{restart}"
    deployer = survey.named_deployer or survey.nova.deployer
    if deployer in (None, FILES, PACKAGES, OTHER_DEPLOYER):
        return note
    if deployer not in INPUT_DEPLOYERS:
        owner = f"{deployer.title()} writes Nova's files here."
        return f"{note} {owner} If it no longer does, set gpu_nova_deployer to packages."
    choice = "kolla or kayobe" if deployer == "kolla" and not survey.named_deployer else deployer
    return f"{note} To have its inputs written, set gpu_nova_deployer to {choice}, and gpu_nova_deployer_dir."


def _is_stale(host: HostPlan) -> bool:
    return any(config.stale or config.restart_pending for config in host.survey.configs(Service.COMPUTE))


def _sharing_inputs(plan: FleetPlan, host: HostPlan) -> list[HostPlan]:
    """The host, or under RHOSO its node set."""
    names = {host.survey.name, *host.survey.node_set_hosts}
    return [each for each in plan.scope.hosts if each.survey.name in names] if len(names) > 1 else [host]


def _change(plan: FleetPlan, host: HostPlan, interim: bool) -> NovaChange:
    return host.interim if interim else plan.compute_changes[host.survey.name]


def _obstacle(plan: FleetPlan, host: HostPlan, interim: bool) -> str | None:
    """Why one ConfigMap cannot serve the host's node set now."""

    def offered(member: HostPlan) -> NovaChange:
        change = _change(plan, member, interim)
        return replace(change, remove_device_specs=(), remove_aliases=(), remove_mdev_types=())

    lead = f"The ConfigMap of node set {host.survey.node_set} stays as it is, because it also serves"
    if unseen := [name for name in host.survey.node_set_hosts if name in plan.scope.unseen_computes]:
        return f"{lead} {listing(unseen[:5])}. Run on the whole set: --limit {','.join(host.survey.node_set_hosts)}"
    if held := [each.survey.name for each in _sharing_inputs(plan, host) if each.survey.name in plan.holds]:
        return f"{lead} {listing(held[:5])}, whose cards cannot change yet."
    if bare := [each.survey.name for each in _sharing_inputs(plan, host) if each.preparation.is_needed]:
        return f"{lead} {listing(bare[:5])}, which must be prepared and rebooted first."
    if others := [each.survey.name for each in _sharing_inputs(plan, host) if offered(each) != offered(host)]:
        return (
            f"{lead} {listing(others[:5])}, with other settings: compare them under nova/ in the report. "
            "Give such hosts a node set of their own, or let the pools take the same cards on each."
        )
    return None


def _compute_order(plan: FleetPlan, host: HostPlan, interim: bool) -> DeployerChange | None:
    """The same for every host of a node set, since any of them may be the one that writes it."""
    if not (target := host.survey.target) or _obstacle(plan, host, interim):
        return None
    members = _sharing_inputs(plan, host)
    changes = [_change(plan, member, interim) for member in members]
    change = replace(
        changes[0],
        remove_device_specs=distinct(spec for each in changes for spec in each.remove_device_specs),
        remove_aliases=tuple(dict.fromkeys(name for each in changes for name in each.remove_aliases)),
        remove_mdev_types=tuple(dict.fromkeys(name for each in changes for name in each.remove_mdev_types)),
    )
    configs = [config for member in members for config in member.survey.configs(Service.COMPUTE)]
    # Where a deployment reached only some hosts, one that reports speaks for all: reporting cannot be turned off.
    config = max(configs, key=lambda each: each.settings.report_in_placement, default=ServiceConfig(Service.COMPUTE))
    return DeployerChange(target, min(member.survey.release.major for member in members), change, (_running(config),))


def _controller_order(plan: FleetPlan, survey: Survey) -> DeployerChange | None:
    services = tuple(_running(config) for service in CONTROLLER_SERVICES if (config := survey.nova.config(service)))
    if not (survey.target and services):
        return None
    change = plan.controller_changes[survey.name]
    return DeployerChange(survey.target, survey.release.major, change, services, partial=not plan.scope.is_whole)


def _running(config: ServiceConfig) -> Running:
    return Running(config.service, config.settings, config.lines)
