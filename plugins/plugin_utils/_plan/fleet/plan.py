"""The whole plan: each host's cards, then the aliases, settings and flavors that tie the hosts together."""

from __future__ import annotations

from collections.abc import Iterator, Sequence
from dataclasses import dataclass, field, replace

from ....module_utils._model.errors import GpuError
from ....module_utils._model.nova import NovaChange, Service
from ....module_utils._model.wording import listing
from ....module_utils._nova_conf.merge import apply_change, concerns
from ..._config.pools import CLASS_PREFIX
from ..._deployers.tools import Setting
from ..._fleet.survey import CONTROL_SERVICES, CONTROLLER_SERVICES, Survey
from ..._nova.aliases import Alias, alias_class, alias_pci_id, named_aliases
from ..._nova.filters import FLAVOR_AFFINITY
from ..._nova.names import AttachmentType
from ..host.leaving import last_change
from ..host.plan import HostPlan
from ..host.unseen_nova import unseen_holds
from . import pci_in_placement
from .aliases import aliases_for_arriving_servers, obsolete_aliases, plan_aliases
from .consistency import check_pools
from .earlier_flavors import orphaned_flavors
from .fatal_settings import Verdict, judge_settings
from .flavor_ownership import refuse_foreign_flavors
from .flavors import Flavors, plan_flavors
from .former_traits import refuse_dropping_former_traits
from .hosts import PlannedHosts, plan_hosts
from .isolation import Isolation, plan_isolation
from .isolation_checks import check_isolation
from .joining_hosts import check_joining_hosts
from .leftovers import Leftovers
from .pci_in_placement import Scheduling
from .quotas import PlannedLimits, limits_of_leaving_pools, plan_limits
from .request import Request
from .scope import PlanScope, about
from .server_notes import server_notes
from .stranding import refuse_stranding
from .tool_checks import refuse_aliases_without_ids, refuse_what_tools_lack, tool_warnings

__all__ = ["FleetPlan", "Request", "needs", "plan_fleet"]

_ERRORS_SHOWN = 20


@dataclass(frozen=True)
class FleetPlan:
    scope: PlanScope
    scheduling: Scheduling
    compute_changes: dict[str, NovaChange]
    controller_changes: dict[str, NovaChange]
    flavors: dict[str, Flavors]  # by pool
    warnings: list[str]
    refusals: dict[str, str] = field(default_factory=dict)  # by host, where one does not hold up the others
    postponed: dict[str, str] = field(default_factory=dict)  # by host, why it is left as it is until a later run
    holds: dict[str, str] = field(default_factory=dict)  # by host, why its plan cannot be carried out yet
    leftovers: Leftovers | None = None  # where the hosts leave
    isolation: Isolation | None = None
    limits: PlannedLimits = field(default_factory=PlannedLimits)


def plan_fleet(request: Request) -> FleetPlan:
    _refuse_wide_reinstatement(request)
    planned = plan_hosts(request)
    hosts, refusals = planned.plans, planned.refusals
    if refusals and not all(survey.quarantine_only for survey in request.surveys if survey.facts):
        # All at once, so that one round of edits can mend them.
        _refuse(list(refusals.values()))
    computes = [survey for survey in request.surveys if survey.facts]
    if computes and all(survey.has_no_pools for survey in computes):
        plan = replace(_plan_without_pools(request, hosts), refusals=refusals, postponed=planned.postponed)
        # A card that must leave service is still fenced where its line cannot change.
        verdict = judge_settings(plan.scope, plan.compute_changes, {})
        return _with_holds(plan, replace(verdict, holds=verdict.holds | verdict.refusals))
    controllers = [survey for survey in request.surveys if survey.name in request.controllers]
    seen_computes, seen_controllers = {host.survey.name for host in hosts}, {survey.name for survey in controllers}
    scope = PlanScope(
        hosts=hosts,
        controllers=controllers,
        cloud=request.cloud,
        unseen_computes=[name for name in request.computes if name not in seen_computes],
        unseen_controllers=[name for name in request.controllers if name not in seen_controllers],
        servers=planned.servers,
    )
    warnings = [
        f"{host.survey.name}: {text}" for host in hosts for text in (*host.warnings, *_tool_notes(host, request))
    ]
    if request.leftovers:
        plan = _plan_leaving(scope, request.leftovers, warnings)
        return _with_sharing(plan, None, limits_of_leaving_pools(scope, request.leftovers.limited_classes))
    warnings += [*check_pools(scope), *orphaned_flavors(scope)]
    warnings += check_joining_hosts(scope)
    refuse_dropping_former_traits(scope)
    refuse_foreign_flavors(scope)
    scheduling = pci_in_placement.decide(scope, request.pci_in_placement)
    if request.configures_nova:
        isolates = bool(request.isolate_hosts)
        refuse_what_tools_lack(scope, through_placement=scheduling.through_placement, isolates=isolates)
    plan, verdict = _plan_settings(request, scope, planned, scheduling)
    if verdict.refusals and scheduling.may_yield:
        why_not = f"of this: {next(iter(verdict.refusals.values())).rstrip('.')}"
        plan, verdict = _plan_settings(request, scope, planned, Scheduling(False, why_not))
    if verdict.refusals and request.configures_nova:
        _refuse([f"{name}: {reason}" for name, reason in verdict.refusals.items()])
    plan = _with_holds(replace(plan, warnings=[*warnings, *plan.warnings]), verdict)
    if not request.configures_nova:
        return plan
    pci_stays_off = None if plan.scheduling.through_placement else plan.scheduling.why_not
    return _with_sharing(
        plan, request.isolate_hosts, plan_limits(scope, planned.kept_classes, pci_stays_off=pci_stays_off)
    )


def _with_sharing(plan: FleetPlan, isolates: bool | None, limits: PlannedLimits) -> FleetPlan:
    isolation = plan_isolation(plan.scope, isolates)
    warnings = check_isolation(plan.scope, isolation) if isolation else []
    return replace(plan, isolation=isolation, limits=limits, warnings=[*plan.warnings, *warnings, *limits.warnings])


def _refuse(errors: list[str]) -> None:
    more = [f"And so on, for {len(errors) - _ERRORS_SHOWN} more hosts."] if len(errors) > _ERRORS_SHOWN else []
    raise GpuError("\n".join([*errors[:_ERRORS_SHOWN], *more]))


def _with_holds(plan: FleetPlan, verdict: Verdict) -> FleetPlan:
    holds = verdict.holds | unseen_holds(plan.scope.hosts)
    return replace(plan, holds=holds, warnings=[*plan.warnings, *verdict.warnings])


def _plan_settings(
    request: Request, scope: PlanScope, planned: PlannedHosts, scheduling: Scheduling
) -> tuple[FleetPlan, Verdict]:
    """All that depends on whether PCI devices are scheduled through Placement."""
    hosts, controllers = scope.hosts, scope.controllers
    turns_placement_on = scheduling.through_placement and not scope.schedules_pci
    aliases = plan_aliases(scope, scheduling)
    refuse_aliases_without_ids(scope, aliases)
    refuse_stranding(scope, aliases, turns_placement_on)
    flavors = plan_flavors(scope, scheduling.through_placement)
    limits = any(each.need_placement_limits for each in flavors.values())
    compute_changes = {host.survey.name: _compute_change(scope, host, aliases, scheduling) for host in hosts}
    warnings = list(server_notes(scope, planned, compute_changes, turns_placement_on))
    warnings += [*(text for each in flavors.values() for text in each.warnings), *_side_effects(scope, scheduling)]
    plan = FleetPlan(
        scope=scope,
        scheduling=scheduling,
        compute_changes=compute_changes,
        controller_changes={
            survey.name: _controller_change(
                scope, survey, aliases, scheduling, limits=limits, isolates=bool(request.isolate_hosts)
            )
            for survey in controllers
        },
        flavors=flavors,
        warnings=warnings,
        postponed=planned.postponed,
    )
    if request.configures_nova:
        plan.warnings.extend(_check_controllers(plan, bool(aliases), limits))
        plan.warnings.extend(tool_warnings(scope, _changing_hosts(plan), needs_placement_limits=limits))
    return plan, judge_settings(scope, plan.compute_changes, plan.controller_changes)


def needs(survey: Survey, change: NovaChange, services: Sequence[Service]) -> bool:
    """Whether any of these services on the host lacks the change."""
    with about(survey.name):
        for service in services:
            survey.settings(service)  # it refuses files that cannot be read
        return any(
            config.restart_pending
            or (config.stale and not survey.writes_nova and concerns(change, config.service, survey.release.major))
            or apply_change(config.settings, change, config.service, survey.release.major) != config.settings
            for config in survey.configs(*services)
        )


def _changing_hosts(plan: FleetPlan) -> Iterator[Survey]:
    for host in plan.scope.hosts:
        if needs(host.survey, plan.compute_changes[host.survey.name], [Service.COMPUTE]):
            yield host.survey


def _refuse_wide_reinstatement(request: Request) -> None:
    """Hosts have the same addresses, and a card that nobody has cleaned must not return with one that is."""
    names = [survey.name for survey in request.surveys if survey.reinstate and survey.facts]
    if len(names) > 1:
        raise GpuError(f"Cards are reinstated on one host at a time. Name it, as in --limit {names[0]}")


def _plan_without_pools(request: Request, hosts: Sequence[HostPlan]) -> FleetPlan:
    """Only device lines change, and only on the hosts that have a card to take out or to return."""
    concerned = [host for host in hosts if host.cards or host.quarantine.returning or host.quarantine.cleaned]
    names = {host.survey.name for host in concerned}
    scope = PlanScope(concerned, [], request.cloud, [name for name in request.computes if name not in names], [])
    warnings = [f"{host.survey.name}: {text}" for host in hosts for text in host.warnings]
    return FleetPlan(scope, Scheduling(False), {host.survey.name: host.devices for host in concerned}, {}, {}, warnings)


def _plan_leaving(scope: PlanScope, leftovers: Leftovers, warnings: list[str]) -> FleetPlan:
    """The controllers lose an alias together or not at all."""
    controllers = {survey.name: survey for survey in scope.controllers}
    defined = {alias["name"] for alias in scope.api_aliases}
    aliases = tuple(name for name in leftovers.aliases if name in defined)
    outside = [*scope.unseen_controllers, *(name for name, survey in controllers.items() if not survey.in_play)]
    if aliases and outside:
        limit = ",".join(dict.fromkeys([*(host.survey.name for host in scope.hosts), *controllers, *outside]))
        warnings.append(
            f"The controllers keep the unused alias {listing(aliases)}, because {listing(outside)} is outside this "
            f"run. Unless a controller has pools of its own, run again with --limit {limit}. "
            "Otherwise give the pool `state: absent`, and run provision."
        )
    plan = FleetPlan(
        scope=scope,
        scheduling=Scheduling(False),
        compute_changes={
            host.survey.name: last_change(
                host.survey, host.devices, host.now.providers, is_controller=_has_aliases_of_api(scope, host)
            )
            for host in scope.hosts
        },
        controller_changes=dict.fromkeys(controllers, NovaChange(remove_aliases=() if outside else aliases)),
        flavors={},
        warnings=[*warnings, *leftovers.warnings],
        leftovers=leftovers,
    )
    verdict = judge_settings(scope, plan.compute_changes, plan.controller_changes)
    if verdict.refusals:
        _refuse([f"{name}: {reason}" for name, reason in verdict.refusals.items()])
    return _with_holds(plan, verdict)


def _tool_notes(host: HostPlan, request: Request) -> list[str]:
    notes = [f"{tool} is missing. It comes with NVIDIA's vGPU host driver." for tool in host.missing_tools()]
    if notes and not request.check_mode:
        raise GpuError(f"{host.survey.name}: {notes[0]}")
    return notes


def _classes_in_use(host: HostPlan) -> set[str]:
    declared = {pool.resource_class for pool in host.pools if not pool.absent}
    return declared | {offer.resource_class for offer in host.lines.staying(AttachmentType.PCI)}


def _has_aliases_of_api(scope: PlanScope, host: HostPlan) -> bool:
    """On a controller, the API reads the same lines on behalf of all hosts. Sunbeam copies them to every host."""
    tool = host.survey.tool
    is_controller = any(survey.name == host.survey.name for survey in scope.controllers)
    return is_controller or bool(tool and tool.runs_control_plane)


def _compute_change(scope: PlanScope, host: HostPlan, aliases: dict[str, Alias], scheduling: Scheduling) -> NovaChange:
    """A compute needs the aliases that it serves, for resizes. Giving it no others spares it their restarts."""
    defined = named_aliases(host.lines.settings.aliases)
    names = {name for share in host.shares for name in share.aliases} | {alias["name"] for alias in defined}
    stands_for_api = host.survey.tool is not None and host.survey.tool is scope.tool_of_control_plane
    if stands_for_api:
        names |= aliases.keys()
    own = (*(alias for name, alias in aliases.items() if name in names), *aliases_for_arriving_servers(scope, host))
    if stands_for_api:
        obsolete = _obsolete_for_api(scope, defined)
    elif _has_aliases_of_api(scope, host):
        obsolete = ()
    else:
        obsolete = obsolete_aliases(scope, defined, _classes_in_use(host))
    reports = pci_in_placement.reports(host) and not scope.limits.lacks(host.survey.tool, Setting.REPORT_IN_PLACEMENT)
    return replace(
        host.devices,
        aliases=own,
        remove_aliases=obsolete,
        report_in_placement=True if scheduling.through_placement and reports else None,
        # Without it, nova-compute refuses an alias that has no ids.
        pci_in_placement=True if scheduling.through_placement and not all(map(alias_pci_id, own)) else None,
    )


def _obsolete_for_api(scope: PlanScope, defined: Sequence[Alias]) -> tuple[str, ...]:
    if not scope.is_whole:
        return ()
    in_use = {name for host in scope.hosts for name in _classes_in_use(host)}
    in_use |= {name for provider in scope.other_providers for name in provider.inventories}
    return obsolete_aliases(scope, defined, in_use)


def _controller_change(
    scope: PlanScope, survey: Survey, aliases: dict[str, Alias], scheduling: Scheduling, *, limits: bool, isolates: bool
) -> NovaChange:
    with about(survey.name):
        defined = named_aliases(survey.settings(Service.API).aliases)
    filters = ["PciPassthroughFilter"] if aliases else []
    has_locality = any(flavor.locality for entry in scope.pools if entry.shares for flavor in entry.pool.flavors)
    if has_locality or any("numa_policy" in alias for alias in aliases.values()):
        filters.append("NUMATopologyFilter")
    if isolates:
        filters.append(FLAVOR_AFFINITY)
    return NovaChange(
        aliases=tuple(aliases.values()),
        remove_aliases=_obsolete_for_api(scope, defined),
        pci_in_placement=True if scheduling.through_placement else None,
        filters=tuple(filters),
        placement_limits=limits and not scope.limits.lacks(survey.tool, Setting.PLACEMENT_LIMITS),
    )


def _side_effects(scope: PlanScope, scheduling: Scheduling) -> list[str]:
    if not scheduling.through_placement:
        pools = (entry for entry in scope.pools if entry.shares and entry.shares[0].attachment is AttachmentType.PCI)
        return [
            f"The traits of pool {entry.pool.name} need PCI in Placement, which stays off because {scheduling.why_not}."
            for entry in pools
            if entry.pool.traits
        ]
    taken = {share.pci_id for entry in scope.pools for share in entry.shares if share.pci_id}
    classes = {share.resource_class for entry in scope.pools for share in entry.shares}
    return [
        f"The alias {alias['name']} cannot get the pools' cards, which have another class than {alias_class(alias)}."
        for alias in scope.api_aliases
        if not scope.is_alias_of_a_pool(alias["name"])
        and alias_pci_id(alias) in taken
        and alias_class(alias) not in classes
        and not alias_class(alias).startswith(CLASS_PREFIX)
    ]


def _check_controllers(plan: FleetPlan, has_aliases: bool, limits: bool) -> list[str]:
    scope, warnings = plan.scope, []
    if has_aliases and scope.unseen_controllers:
        raise GpuError(
            f"{listing(scope.unseen_controllers)} could not be read, and every controller needs the aliases."
        )
    for survey in scope.controllers:
        with about(survey.name):
            writes = survey.writes_nova or survey.destination
        if writes and not survey.in_play and needs(survey, plan.controller_changes[survey.name], CONTROLLER_SERVICES):
            limit = ",".join(
                dict.fromkeys(each.name for each in (*(host.survey for host in scope.hosts), *scope.controllers))
            )
            raise GpuError(f"{survey.name} needs new settings, and is outside this run. Include it: --limit {limit}")
    if scope.tool_of_control_plane:
        return []
    if has_aliases and not any(survey.configs(*CONTROL_SERVICES) for survey in scope.controllers):
        warnings.append(
            "No controller with Nova was found. The API needs the aliases, and the scheduler PciPassthroughFilter."
        )
    elif has_aliases:
        warnings += [
            f"nova-{service.value} was found on no controller, so it gets no settings. Put its host in gpu_controllers."
            for service in (Service.API, Service.SCHEDULER)
            if not any(survey.configs(service) for survey in scope.controllers)
        ]
    if limits and not any(survey.configs(Service.PLACEMENT) for survey in scope.controllers):
        warnings.append(
            "Placement was not found on a controller. The largest flavors need placement.conf from the report."
        )
    return warnings
