"""The os_nova role's search for mdev types, which would offer cards that no pool offers.

The role lists /sys/class/mdev_bus on every run, and fails where that folder is empty. It enables all the types that it
finds, unless nova_enabled_mdev_types has an entry.
"""

from __future__ import annotations

from collections.abc import Mapping
from typing import Any

from ....module_utils._model.nova import NovaChange
from ....module_utils._model.release import Release
from ....module_utils._nova_conf import options
from ..._nova.offers import honoured_sections
from ..change import Running
from ..record import awaits_deployment
from ..yaml_text import value_at

SWITCH = "nova_discover_mdev_types"
_SWITCH_SINCE = 32  # 2025.2
# The older roles search only if this result of their own says so, and a user_*.yml file can overrule it.
_FOLDER_EXISTS = ("mdev_folder", "stat", "exists")


def entries_for_no_type(major: int) -> list[dict[str, str]]:
    """A role without the switch needs an entry. From one without a name, it writes an empty enabled_mdev_types."""
    return [] if major >= _SWITCH_SINCE else [{"type": ""}]


def is_turned_off(variables: Mapping[str, Any], major: int) -> bool:
    has_switch = major >= _SWITCH_SINCE
    return (has_switch and variables.get(SWITCH) is False) or value_at(variables, _FOLDER_EXISTS) is False


def types_in_use(running: Running, major: int) -> set[str]:
    """Of the types without addresses, Nova takes only the first.

    With several mdev parents, the role's list starts with the path of one of them. Nova then offers nothing.
    """
    listed, default = honoured_sections(running.settings.mdev_types, Release((major,)))
    names = (*(section.type for section in listed), default)
    return {name for name in names if name and not name.startswith("/")}


def failure_warning(record: NovaChange, running: Running, variables: Mapping[str, Any], major: int) -> str | None:
    """For a host that is to pass devices through while the vGPU driver, and so the mdev bus, is loaded."""
    if major >= _SWITCH_SINCE or is_turned_off(variables, major) or types_in_use(running, major) or record.mdev_types:
        return None
    has_vgpu_driver = record.remove_mdev_types or any(spec.get("managed") == "no" for spec in record.device_specs)
    if not (has_vgpu_driver and awaits_deployment(record, running, options.DEVICE_SPEC)):
        return None
    return (
        "Before 2025.2, the os_nova role fails on a host whose /sys/class/mdev_bus is empty. Add "
        "`mdev_folder: {stat: {exists: false}}` to user_variables.yml, which ends the role's search for mdev types "
        "on all hosts. Other hosts must then have their types in nova_enabled_mdev_types."
    )
