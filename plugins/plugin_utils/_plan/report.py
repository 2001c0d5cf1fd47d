"""The settings that a plan leaves in the report folder."""

from __future__ import annotations

from dataclasses import replace

from ...module_utils._model.nova import NovaChange, Service
from ...module_utils._model.wording import listing
from ...module_utils._nova_conf.render import render, render_placement_limits
from .._fleet.survey import Survey
from .fleet.deployer_changes import DeployerChanges, waits_to_withdraw
from .fleet.plan import FleetPlan
from .fleet.scope import about
from .tool_notes import where_settings_go

_HEADER = "# The Nova settings of the GPU pools on {}, from gpufleet.compute.\n"


def report_files(plan: FleetPlan) -> dict[str, str | None]:
    """Text by relative path, or None for a file that an earlier run may have left and that no longer holds."""
    files: dict[str, str | None] = {}
    computes = DeployerChanges(plan).computes_to_await
    not_yet = (
        f"# Not yet for the API, scheduler and conductor: {listing(computes[:5])} must go first.\n" if computes else ""
    )
    for survey in plan.scope.controllers:
        change = plan.controller_changes[survey.name]
        files[f"nova/{survey.name}.conf"] = _render(survey, change, Service.API, not_yet)
        if plan.scope.is_whole or change.placement_limits:
            files["placement.conf"] = render_placement_limits() if change.placement_limits else None
    for host in plan.scope.hosts:
        survey, change = host.survey, plan.compute_changes[host.survey.name]
        if control := plan.controller_changes.get(survey.name):
            change = replace(
                change,
                aliases=control.aliases,
                remove_aliases=control.remove_aliases,
                pci_in_placement=control.pci_in_placement,
                filters=control.filters,
            )
        notes = "# Provisional: cards that do not show their vGPU types yet are left out.\n" if host.provisional else ""
        if control:
            notes += not_yet
        first = None
        if survey.name in plan.holds:
            notes += "# Not yet: the cards of this host have not changed. The run says what they wait for.\n"
        elif waits_to_withdraw(host) and host.withdrawal.offers:
            notes += f"# Not yet: apply {survey.name}.first.conf, and run again.\n"
            first = _render(survey, host.interim, Service.COMPUTE)
        elif waits_to_withdraw(host):
            notes += "# Not yet: restart nova-compute as it is, and run again.\n"
        files[f"nova/{survey.name}.conf"] = _render(survey, change, Service.COMPUTE, notes)
        files[f"nova/{survey.name}.first.conf"] = first
    return files


def _render(survey: Survey, change: NovaChange, service: Service, notes: str = "") -> str:
    with about(survey.name):
        current = replace(survey.settings(service), enabled_filters=survey.settings(Service.SCHEDULER).enabled_filters)
        notes += _tool_comments(survey, change)
        return f"{_HEADER.format(survey.name)}{notes}\n{render(change, current, survey.release.major)}"


def _tool_comments(survey: Survey, change: NovaChange) -> str:
    if not (survey.tool and (places := where_settings_go(survey, change, Service))):
        return ""
    lines = (f"{survey.tool.title} writes Nova's files on this host.", *places, *survey.tool.advice)
    return "".join(f"# {line}\n" for line in lines)
