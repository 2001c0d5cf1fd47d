"""Refusing a plan whose settings would stop one of Nova's services."""

from __future__ import annotations

from collections.abc import Mapping

from ...module_utils._model.errors import GpuError
from ...module_utils._model.nova import NovaChange, Service, Settings
from ...module_utils._nova_conf.merge import apply_change
from .._nova.alias_schema import alias_faults
from .survey import Survey
from .view import View, about


def refuse_fatal_settings(
    view: View, compute_changes: Mapping[str, NovaChange], controller_changes: Mapping[str, NovaChange]
) -> None:
    """Raise if Nova would not start on the files that these changes leave. Both mappings are by host."""
    for survey in view.controllers:
        with about(survey.name):
            before = survey.settings(Service.API)
            after = apply_change(before, controller_changes[survey.name], Service.API, survey.release.major)
            for line, reason in sorted(_alias_faults(survey, after) - _alias_faults(survey, before)):
                raise GpuError(f"nova-api would not start with `alias = {line}`: {reason}.")


def _alias_faults(survey: Survey, settings: Settings) -> set[tuple[str, str]]:
    return set(alias_faults(settings.aliases, survey.release, settings.pci_in_placement))
