"""Tells the operator which options of Juju, Puppet or Sunbeam take the settings of a change."""

from __future__ import annotations

from collections.abc import Iterable

from ...module_utils._model.nova import NovaChange, Service, Settings
from ...module_utils._model.wording import listing
from ...module_utils._nova_conf.merge import apply_change
from .._deployers.tools import Setting, settings_in
from .._fleet.survey import Survey


def where_settings_go(survey: Survey, change: NovaChange, services: Iterable[Service]) -> list[str]:
    """One sentence for each place. Empty for a host under no such tool."""
    if not (tool := survey.tool):
        return []
    present = [service for service in services if survey.configs(service)]
    changed = {each for service in present for each in _settings_of(change, service, survey.release.major)}
    sentences = [
        f"Put {listing(names)} in {place}."
        for place, settings in tool.places_for(present).items()
        if (names := [setting.value for setting in settings if setting in changed])
    ]
    if lacking := [setting.value for setting in Setting if setting in changed & tool.cannot_set]:
        sentences.append(f"{tool.title} cannot set {listing(lacking)}, so use a drop-in file of your own for that.")
    return sentences


def _settings_of(change: NovaChange, service: Service, major: int) -> set[Setting]:
    removed = {
        Setting.DEVICE_SPEC: change.remove_device_specs,
        Setting.ALIAS: change.remove_aliases,
        Setting.MDEV_TYPES: change.remove_mdev_types,
    }
    added = settings_in(apply_change(Settings(), change, service, major))
    return added | {setting for setting, values in removed.items() if values}
