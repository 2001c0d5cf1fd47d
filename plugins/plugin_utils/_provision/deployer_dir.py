"""Reading and writing gpu_nova_deployer_dir, on the controller."""

from __future__ import annotations

from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, field, replace
from functools import cache
from pathlib import Path
from typing import Any

from ...module_utils._model.errors import GpuError
from ...module_utils._model.nova import OPENSTACK_HELM, Service
from ...module_utils._system import remove_file
from .._deployers.change import EDPM, DeployerChange, Destination
from .._deployers.edits import DEPLOYERS, edits_for, instruction_for
from .._deployers.folder import Folder
from .._fleet.survey import CONTROL_SERVICES, Survey
from .._plan.fleet.deployer_changes import DeployerChanges
from .._plan.fleet.plan import FleetPlan
from .._plan.fleet.scope import about
from .control_plane import EXPORT_READERS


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
        if not survey.destination:
            return survey
        if survey.facts or survey.nova.deployer == OPENSTACK_HELM or survey.named_deployer not in EXPORT_READERS:
            _require_version(survey)
        survey = replace(survey, deployer_dir=str(Path(survey.deployer_dir).expanduser().absolute()))
        if survey.named_deployer != EDPM or survey.facts is None:
            return survey
        return replace(survey, node_set_hosts=members_of(survey.node_set))


@dataclass(kw_only=True)
class Rehearsal:
    warnings: list[str] = field(default_factory=list)
    written: dict[Destination, list[DeployerChange]] = field(default_factory=dict)  # those that the inputs hold

    def is_written(self, change: DeployerChange) -> bool:
        return change in self.written.get(change.destination, ())


@dataclass(frozen=True, kw_only=True)
class WrittenInputs:
    diffs: list[dict[str, str]]
    instruction: str


def rehearse(plan: FleetPlan) -> Rehearsal:
    """Inputs that cannot be written are refused before any card changes."""
    rehearsal = Rehearsal()
    for name, change in DeployerChanges(plan).all_changes():
        warnings: list[str] = []
        with about(name):
            folder = Folder(change.destination.folder)
            edits = edits_for(change, folder, warnings.append)
            for edit in edits:
                folder.require_writable(edit.path)
        if not edits:
            rehearsal.written.setdefault(change.destination, []).append(change)
        rehearsal.warnings += [f"{name}: {warning}" for warning in warnings]
    return rehearsal


def write_inputs(change: DeployerChange, *, check_mode: bool, show: Callable[[str], None]) -> WrittenInputs:
    deployer, folder = DEPLOYERS[change.destination.deployer], Folder(change.destination.folder)
    with folder.locked(show):
        edits = edits_for(change, folder)
        for edit in () if check_mode else edits:
            if change.drops_block and not edit.after:
                remove_file(folder.path / edit.path)
            else:
                folder.write(edit.path, edit.after, deployer.NEW_FILE_MODE)
    diffs = [
        {
            "before_header": str(folder.path / edit.path),
            "after_header": str(folder.path / edit.path),
            "before": deployer.gpu_options(edit.path, edit.before),
            "after": deployer.gpu_options(edit.path, edit.after),
        }
        for edit in edits
    ]
    return WrittenInputs(diffs=diffs, instruction=instruction_for(change))


def _require_version(survey: Survey) -> None:
    """The inputs outlive this run, and an older Nova would take the newest one's settings and get them wrong."""
    if not survey.nova.version and survey.configs(Service.COMPUTE, *CONTROL_SERVICES):
        raise GpuError("Nova is here, but does not tell its version. Start it, or set gpu_nova_version.")
