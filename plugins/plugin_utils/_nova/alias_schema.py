"""Why Nova would refuse its aliases. One bad alias breaks them all."""

from __future__ import annotations

import re
from collections.abc import Iterator, Sequence

from ...module_utils._model.bounds import load_json
from ...module_utils._model.release import Release
from ...module_utils._model.wording import listing, suggest
from . import features
from .aliases import NUMA_POLICIES, Alias, alias_pci_id, aliases_by_name
from .device_spec import as_boolean

_KEYS_SINCE = {
    **dict.fromkeys(("name", "vendor_id", "product_id", "device_type", "capability_type"), 0),
    "numa_policy": 17,
    "resource_class": features.PCI_IN_PLACEMENT.since[0],
    "traits": features.PCI_IN_PLACEMENT.since[0],
    "live_migratable": features.PCI_LIVE_MIGRATION.since[0],
}
_LONGEST_NAME = 256


def alias_faults(lines: Sequence[str], release: Release, pci_in_placement: bool) -> Iterator[tuple[str, str]]:
    """Each line at fault, with the reason."""
    sound = []
    for line in lines:
        if fault := line_fault(line, release):
            yield line, fault
        else:
            sound.append(line)
    last_lines = {load_json(line)["name"].strip(): line for line in sound}
    for name, aliases in aliases_by_name(sound).items():
        if fault := _repetition_fault(aliases, pci_in_placement) or _missing_ids(aliases, release, pci_in_placement):
            yield last_lines[name], fault


def line_fault(line: str, release: Release) -> str | None:
    try:
        alias = load_json(line)
    except ValueError:
        return "it is not strict JSON"
    if not isinstance(alias, dict):
        return "an alias is one object on each line, and never a list"
    if "name" not in alias:
        return "it has no name"
    return next(filter(None, (_value_fault(key, value, release) for key, value in alias.items())), None)


def _value_fault(key: str, value: object, release: Release) -> str | None:
    if key not in _KEYS_SINCE:
        return f"an alias has no key {key!r} ({suggest(key, _KEYS_SINCE)})"
    if release.major < _KEYS_SINCE[key]:
        return f"an alias has no {key} before Nova {_KEYS_SINCE[key]}"
    if not isinstance(value, str):
        return f"its {key} is not in quotes"
    policies = [name for name in NUMA_POLICIES if name != "socket" or features.SOCKET_POLICY.is_in(release)]
    choices = {"device_type": ["type-PCI", "type-PF", "type-VF"], "capability_type": ["pci"], "numa_policy": policies}
    if value not in choices.get(key, [value]):
        return f"its {key} must be {listing(choices[key], 'or')}"
    if key.endswith("_id") and not re.match(r"[\da-fA-F]{4}$", value):
        return f"its {key} must be four hex digits, with no 0x"
    if key == "name" and not 0 < len(value) <= _LONGEST_NAME:
        return f"its name must have 1 to {_LONGEST_NAME} characters"
    return "its live_migratable must be yes or no" if key == "live_migratable" and as_boolean(value) is None else None


def _repetition_fault(aliases: Sequence[Alias], pci_in_placement: bool) -> str | None:
    if len(aliases) == 1:
        return None
    if pci_in_placement:
        return "its name is defined more than once, which pci_in_placement forbids"
    kinds = {(alias.get("device_type"), alias.get("numa_policy", "legacy")) for alias in aliases}
    if len(kinds) > 1 or "device_type" not in aliases[0]:
        return "its name is defined more than once, so each line must state the same device_type and numa_policy"
    return None


def _missing_ids(aliases: Sequence[Alias], release: Release, pci_in_placement: bool) -> str | None:
    lacking = [alias for alias in aliases if not alias_pci_id(alias)]
    if not lacking or not features.ALIAS_VALIDATION.is_in(release):
        return None
    if not pci_in_placement:
        return "it needs vendor_id and product_id while [filter_scheduler] pci_in_placement is off for this service"
    return None if "resource_class" in lacking[0] else "it needs a resource_class, or vendor_id and product_id"
