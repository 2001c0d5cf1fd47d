"""Hosts whose Nova settings someone else applies: what their inputs must hold now, and in which order."""

from __future__ import annotations

from collections import defaultdict
from collections.abc import Collection, Iterator, Sequence
from dataclasses import replace
from functools import cached_property
from itertools import islice

from ....module_utils._model.cloud import NOVA_PCI_TRAIT
from ....module_utils._model.nova import NovaChange, Service, ServiceConfig
from ....module_utils._model.wording import listing
from ....module_utils._nova_conf.values import distinct
from ..._deployers.change import CHART_DEPLOYERS, DeployerChange, Running
from ..._fleet.survey import CONTROL_SERVICES, CONTROLLER_SERVICES, Survey
from ..host.plan import HostPlan
from ..host.unseen_nova import is_unseen, takes_devices
from .plan import FleetPlan

_HOSTS_SHOWN = 5


def waits_to_withdraw(host: HostPlan) -> bool:
    """Whether nova-compute may still offer what the cards are to lose, until someone else restarts it."""
    if host.survey.restarts_compute:
        return False
    is_stale = any(config.stale or config.restart_pending for config in host.survey.configs(Service.COMPUTE))
    return bool(host.withdrawal.offers or (is_stale and (host.withdrawal.providers or host.work.steps)))


class DeployerChanges:
    def __init__(self, plan: FleetPlan) -> None:
        self._plan = plan
        node_sets: dict[str, list[HostPlan]] = {
            host.survey.node_set: [] for host in plan.scope.hosts if host.survey.node_set_hosts
        }
        alone = []
        for host in plan.scope.hosts:
            if host.survey.node_set in node_sets:
                node_sets[host.survey.node_set].append(host)
            else:
                alone.append([host])
        self._groups = [_SharedInputs(plan, hosts) for hosts in (*node_sets.values(), *alone)]
        self._group_of = {host.survey.name: group for group in self._groups for host in group.hosts}

    def for_compute(self, host: HostPlan, *, interim: bool) -> DeployerChange | None:
        """The interim change leaves out the devices that the cards are about to lose or to gain."""
        return self._group_of[host.survey.name].change(host, interim)

    def due_for_compute(self, host: HostPlan) -> DeployerChange | None:
        return self.for_compute(host, interim=self._group_of[host.survey.name].withdraws_first)

    def obstacle(self, host: HostPlan) -> str | None:
        group = self._group_of[host.survey.name]
        return group.obstacle(host, group.withdraws_first)

    def waiting_for_cards(self, changing: Collection[str]) -> set[str]:
        """The hosts whose final inputs would offer cards that are not set up yet."""
        return {
            host.survey.name
            for group in self._groups
            if not group.withdraws_first and any(host.survey.name in changing for host in group.hosts)
            for host in group.hosts
        }

    def for_controller(self, survey: Survey) -> DeployerChange | None:
        services = tuple(_running(config) for each in CONTROLLER_SERVICES if (config := survey.nova.config(each)))
        if not (survey.destination and services):
            return None
        return DeployerChange(
            destination=survey.destination,
            major=survey.release.major,
            change=self._plan.controller_changes[survey.name],
            services=services,
            partial=not self._plan.scope.is_whole,
            major_is_assumed=not survey.nova.version,
        )

    def due_for_controller(self, survey: Survey) -> DeployerChange | None:
        return self.for_controller(survey) if survey.in_play and not self.computes_to_await else None

    def all_changes(self) -> Iterator[tuple[str, DeployerChange]]:
        """Each comes with a host that it is for. Those whose turn has not come are among them."""
        for group in self._groups:
            for host in {host.survey.destination: host for host in reversed(group.hosts)}.values():
                changes = (group.change(host, interim) for interim in (True, False))
                yield from ((host.survey.name, change) for change in changes if change)
        for survey in self._plan.scope.controllers:
            if survey.in_play and (change := self.for_controller(survey)):
                yield survey.name, change

    @cached_property
    def computes_to_await(self) -> list[str]:
        """The computes that the controllers' change must not overtake.

        Once pci_in_placement is on, the scheduler finds no device on a host that does not report. The aliases wait
        with it, because without it they would match another pool's cards.
        """
        plan = self._plan
        configs = [config for survey in plan.scope.controllers for config in survey.configs(*CONTROL_SERVICES)]
        turns_on = plan.scheduling.through_placement and not any(each.settings.pci_in_placement for each in configs)
        return [
            host.survey.name
            for host in plan.scope.hosts
            if _still_offers_too_much(plan, host) or (turns_on and _does_not_report_yet(plan, host))
        ]


class _SharedInputs:
    """The hosts that one input serves: under RHOSO a node set, and otherwise a single host."""

    def __init__(self, plan: FleetPlan, hosts: Sequence[HostPlan]) -> None:
        self._plan, self.hosts = plan, hosts
        self._merged: dict[bool, NovaChange] = {}
        self._offers: dict[bool, dict[str, list[str]]] = {}

    @cached_property
    def withdraws_first(self) -> bool:
        return any(map(waits_to_withdraw, self.hosts))

    def change(self, host: HostPlan, interim: bool) -> DeployerChange | None:
        """It is the same for every host of a node set, since any of them may be the one that writes it."""
        if not host.survey.destination or self.obstacle(host, interim):
            return None
        if interim not in self._merged:
            self._merged[interim] = _merge([self._own_change(each, interim) for each in self.hosts])
        drops_block = not interim and all(map(_has_left, self.hosts))
        # Between two pods nothing shows the host's settings, and its record must not lose what it offers.
        is_between_pods = host.survey.named_deployer in CHART_DEPLOYERS and not host.survey.configs(Service.COMPUTE)
        if is_between_pods and not drops_block:
            return None
        return DeployerChange(
            destination=host.survey.destination,
            major=self._major,
            change=self._merged[interim],
            services=(self._running,),
            drops_block=drops_block,
            major_is_assumed=self._major_is_assumed,
        )

    def obstacle(self, host: HostPlan, interim: bool) -> str | None:
        """Why one ConfigMap cannot serve the host's node set now."""
        reason = self._unready_hosts or self._other_settings(host, interim)
        if reason is None:
            return None
        return f"The ConfigMap of node set {host.survey.node_set} stays as it is, because it also serves {reason}"

    @cached_property
    def _unready_hosts(self) -> str | None:
        members = max((host.survey.node_set_hosts for host in self.hosts), key=len)
        unseen = set(self._plan.scope.unseen_computes) if members else set()
        if names := [name for name in members if name in unseen]:
            return f"{listing(names[:_HOSTS_SHOWN])}. Run on the whole set: --limit {','.join(members)}"
        if names := [host.survey.name for host in self.hosts if host.survey.name in self._plan.holds]:
            return f"{listing(names[:_HOSTS_SHOWN])}, whose cards cannot change yet."
        if names := [host.survey.name for host in self.hosts if host.preparation.is_needed]:
            return f"{listing(names[:_HOSTS_SHOWN])}, which must be prepared and rebooted first."
        return None

    def _other_settings(self, host: HostPlan, interim: bool) -> str | None:
        if len(self.hosts) == 1:
            return None
        if interim not in self._offers:
            self._offers[interim] = defaultdict(list)
            for each in self.hosts:
                self._offers[interim][self._offer(each, interim)].append(each.survey.name)
        own = self._offer(host, interim)
        others = (name for offer, names in self._offers[interim].items() if offer != own for name in names)
        if shown := list(islice(others, _HOSTS_SHOWN)):
            return (
                f"{listing(shown)}, with other settings: compare them under nova/ in the report. "
                "Give such hosts a node set of their own, or let the pools take the same cards on each."
            )
        return None

    def _offer(self, host: HostPlan, interim: bool) -> str:
        """What a host is to have, whatever it must lose, as text that can be a key."""
        change = self._own_change(host, interim)
        return repr(replace(change, remove_device_specs=(), remove_aliases=(), remove_mdev_types=()))

    def _own_change(self, host: HostPlan, interim: bool) -> NovaChange:
        return host.interim if interim else self._plan.compute_changes[host.survey.name]

    @cached_property
    def _major(self) -> int:
        return min(host.survey.release.major for host in self.hosts)

    @cached_property
    def _major_is_assumed(self) -> bool:
        return not any(host.survey.nova.version for host in self.hosts)

    @cached_property
    def _running(self) -> Running:
        """Where a deployment reached only some hosts, one that reports speaks for all: reporting stays on."""
        configs = [config for host in self.hosts for config in host.survey.configs(Service.COMPUTE)]
        default = ServiceConfig(Service.COMPUTE)
        return _running(max(configs, key=lambda each: each.settings.report_in_placement, default=default))


def _has_left(host: HostPlan) -> bool:
    settings = host.survey.settings(Service.COMPUTE)
    return host.survey.is_leaving and not (host.withdrawal.offers or settings.device_specs or settings.mdev_types)


def _merge(changes: Sequence[NovaChange]) -> NovaChange:
    return replace(
        changes[0],
        remove_device_specs=distinct(spec for each in changes for spec in each.remove_device_specs),
        remove_aliases=tuple(dict.fromkeys(name for each in changes for name in each.remove_aliases)),
        remove_mdev_types=tuple(dict.fromkeys(name for each in changes for name in each.remove_mdev_types)),
    )


def _still_offers_too_much(plan: FleetPlan, host: HostPlan) -> bool:
    return waits_to_withdraw(host) or (host.survey.name in plan.holds and takes_devices(host))


def _does_not_report_yet(plan: FleetPlan, host: HostPlan) -> bool:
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


def _running(config: ServiceConfig) -> Running:
    return Running(config.service, config.settings, config.lines, config.files)
