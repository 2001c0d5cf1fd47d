"""What planning reads from gpu_nova_deployer_dir, on the controller."""

from __future__ import annotations

from collections.abc import Callable, Mapping, Sequence
from dataclasses import replace
from functools import cache
from pathlib import Path
from typing import Any

from ansible.utils.display import Display

from ...module_utils._model.errors import GpuError
from ...module_utils._model.nova import Service
from .._deployers.change import EDPM
from .._deployers.edits import edits_for
from .._deployers.edpm_control_plane import read_control_plane
from .._deployers.folder import Folder
from .._fleet.survey import CONTROL_SERVICES, Survey
from .._plan.fleet.deployer_changes import all_orders
from .._plan.fleet.plan import FleetPlan
from .._plan.fleet.scope import about


def completed(surveys: Sequence[Survey], computes: Sequence[str], hostvars: Mapping[str, Any]) -> list[Survey]:
    """The surveys, with what no probe of their hosts can show."""
    surveyed = {survey.name: survey.node_set for survey in surveys if survey.facts}

    @cache  # Ansible gathers all of a host's variables each time that it is asked for one
    def node_set_of(name: str) -> object:
        return surveyed[name] if name in surveyed else hostvars[name].get("gpu_nova_node_set")

    @cache
    def members_of(node_set: str) -> tuple[str, ...]:
        # A host for which the inventory names no set may get this one from a play's variables.
        return tuple(name for name in computes if node_set_of(name) in (None, node_set))

    return [_completed(survey, members_of) for survey in surveys]


def _completed(survey: Survey, members_of: Callable[[str], tuple[str, ...]]) -> Survey:
    with about(survey.name):
        if not survey.target:
            return survey
        _require_version(survey)
        survey = replace(survey, deployer_dir=str(Path(survey.deployer_dir).expanduser().absolute()))
        if survey.named_deployer != EDPM:
            return survey
        if survey.facts is None:
            services = read_control_plane(Folder(survey.deployer_dir), survey.release.major)
            return replace(survey, nova=replace(survey.nova, services=services))
        return replace(survey, node_set_hosts=members_of(survey.node_set))


def rehearse(plan: FleetPlan) -> None:
    """Inputs that cannot be written are refused before any card changes."""
    for name, order in all_orders(plan):
        warnings: list[str] = []
        with about(name):
            folder = Folder(order.target.folder)
            for edit in edits_for(order, folder, warnings.append):
                folder.require_writable(edit.path)
        for warning in warnings:
            Display().warning(f"{name}: {warning}")


def _require_version(survey: Survey) -> None:
    """The inputs outlive this run, and an older Nova would take the newest one's settings and get them wrong."""
    if not survey.nova.version and survey.configs(Service.COMPUTE, *CONTROL_SERVICES):
        raise GpuError("Nova is here, but does not tell its version. Start it, or set gpu_nova_version.")
