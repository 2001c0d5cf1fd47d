"""A record as the variables of OpenStack-Ansible's os_nova and os_placement roles, on top of the operator's values."""

from __future__ import annotations

import copy
import re
from collections.abc import Mapping
from typing import Any

from ....module_utils._model.errors import GpuError
from ....module_utils._model.nova import NovaChange
from ....module_utils._nova_conf import options
from ....module_utils._nova_conf.options import Option
from ....module_utils._nova_conf.values import items_of, to_text
from ..block import inert_json
from ..change import Running, Warn
from ..record import (
    REPEATED,
    awaits_deployment,
    enabled_types,
    governed_types,
    maybe_lost,
    own_items,
    running_items,
    supersedes,
)
from ..yaml_text import value_at
from .mdev_discovery import SWITCH, entries_for_no_type, types_in_use

OVERRIDES = "nova_nova_conf_overrides"
PLACEMENT_OVERRIDES = "placement_placement_conf_overrides"
_SPECS, _ALIASES, _TYPES = "nova_device_spec", "nova_pci_alias", "nova_enabled_mdev_types"
_FILTERS = "nova_scheduler_extra_filters"
_OLD_NAMES = {_SPECS: "nova_pci_passthrough_whitelist", _TYPES: "nova_enabled_vgpu_types"}
NOVA_VARIABLES = (_SPECS, _ALIASES, _TYPES, SWITCH, _FILTERS, *_OLD_NAMES.values(), OVERRIDES)
_SPEC_LIST_SINCE = 29


class NovaVariables:
    def __init__(self, typed: Mapping[str, Any], origins: Mapping[str, str], major: int) -> None:
        names = (*NOVA_VARIABLES, PLACEMENT_OVERRIDES, "nova_scheduler_default_filters")
        self.values = {name: copy.deepcopy(typed[name]) for name in names if name in typed}
        self._origins, self._major = origins, major

    def apply(self, record: NovaChange) -> None:
        if record.device_specs and self._major < _SPEC_LIST_SINCE:
            raise GpuError(f"Before 2024.1, OpenStack-Ansible takes no list in {_SPECS}. Use gpu_nova_deployer: files.")
        for option in REPEATED:
            if _has_a_say(record, option):
                self._apply_repeated(record, option)
        if governed_types(record):
            self._apply_mdev_types(record)
        for option, setting in (
            (options.REPORT_IN_PLACEMENT, record.report_in_placement),
            (options.MACHINE_TYPES, ",".join(record.machine_types)),
            (options.PCI_IN_PLACEMENT, record.pci_in_placement),
        ):
            if setting:
                self._override(option, setting)
        if record.filters:
            self._apply_filters(record)
        for option, value in options.PLACEMENT_LIMITS.items():
            if record.placement_limits and not self._overriding(option, PLACEMENT_OVERRIDES):
                self._override(option, value, PLACEMENT_OVERRIDES)

    def check(self, previous: NovaChange, record: NovaChange, running: Running, warn: Warn) -> None:
        """Refuse where a line that the host runs with is out of reach, and would be lost or would survive."""
        for option in (option for option in REPEATED if _has_a_say(record, option)):
            variable = _variable(option)
            lines = self._list(variable) + [line for at, key in self._overriding(option) for line in _repeats(at[key])]
            typed = [item for line in lines for item in _items(line)]
            has_jinja = any(map(_is_jinja, lines))
            for item in running_items(running, option):
                if item in typed or supersedes(previous, option, item):
                    continue
                what = f"{option.name} = {inert_json(item)}"
                if supersedes(record, option, item):
                    if has_jinja:
                        raise GpuError(
                            f"The host has {what}, which a pool replaces. Write it in {variable} without Jinja."
                        )
                elif not (has_jinja or _has_a_say(previous, option)):
                    raise _would_be_lost(what, variable)
                elif has_jinja and awaits_deployment(record, running, option):
                    warn(maybe_lost(what, variable))
        if governed_types(record) and not governed_types(previous):
            self._check_mdev_types(record, running)

    def _check_mdev_types(self, record: NovaChange, running: Running) -> None:
        """Types that the role discovered are in no variable, and discovery is about to be turned off."""
        if lost := types_in_use(running, self._major).difference(self._named_mdev_types(), governed_types(record)):
            raise _would_be_lost(f"the mdev type {min(lost)}", _TYPES)

    def _named_mdev_types(self) -> list[str]:
        overriding = self._overriding(options.ENABLED_MDEV_TYPES)
        return [name for at, key in overriding for name in self._names(at[key])] or list(self._mdev_entries())

    def _mdev_entries(self) -> dict[str, Any]:
        entries = self._list(_TYPES)
        types = [value_at(entry, ["type"]) for entry in entries]
        if not all(isinstance(name, str) and not _is_jinja(name) for name in types):
            raise self._unreadable(_TYPES)
        return {name: entry for name, entry in zip(types, entries, strict=True) if name}

    def _apply_repeated(self, record: NovaChange, option: Option) -> None:
        def kept(lines: list[Any]) -> list[Any]:
            return [rest for line in lines if (rest := _remainder(record, option, line)) is not None]

        own = [to_text(inert_json(item)) for item in own_items(record, option)]
        for section, name in self._overriding(option):
            lines = kept(_repeats(section[name]))
            if name == option.name:  # it replaces the lines of the variable
                lines, own = [*lines, *own], []
            if not lines:
                del section[name]
            elif lines != _repeats(section[name]):
                section[name] = dict.fromkeys(lines)  # config_template's way to repeat an option
        lines = self._list(_variable(option))
        if (wanted := [*kept(lines), *own]) != lines:
            self.values[_variable(option)] = wanted

    def _apply_mdev_types(self, record: NovaChange) -> None:
        by_type, governed = self._mdev_entries(), governed_types(record)
        for section in record.mdev_types:
            addresses = {"address": list(section.device_addresses)} if section.device_addresses else {}
            by_type[section.type] = {"type": section.type, **addresses}
        entries = [by_type[name] for name in enabled_types(record, by_type)]
        self.values[_TYPES] = entries or entries_for_no_type(self._major)
        self.values[SWITCH] = False
        for at, key in self._overriding(options.ENABLED_MDEV_TYPES):
            at[key] = enabled_types(record, self._names(at[key]))
        for option in (each.of_type(name) for name in governed for each in options.MDEV_OPTIONS):
            for at, key in self._overriding(option):
                del at[key]
        for section in record.mdev_types:
            for option in options.MDEV_OPTIONS[1:]:
                if value := getattr(section, option.name):
                    self._override(option.of_type(section.type), value)

    def _apply_filters(self, record: NovaChange) -> None:
        if overriding := self._overriding(options.ENABLED_FILTERS):
            for at, key in overriding:
                if missing := [name for name in record.filters if name not in self._names(at[key])]:
                    at[key] = [*self._names(at[key]), *missing]
            return
        extra, defaults = self._list(_FILTERS), self.values.get("nova_scheduler_default_filters", "NUMATopologyFilter")
        if missing := [name for name in record.filters if name not in extra and name not in str(defaults)]:
            self.values[_FILTERS] = [*extra, *missing]

    def _list(self, name: str) -> list[Any]:
        name = name if name in self.values else _OLD_NAMES.get(name, name)
        value = self.values.get(name) or []
        # Such a template may give one line or a list of them.
        if isinstance(value, str) and re.match(r"\s*\{[{%]", value):
            raise self._unreadable(name)
        return list(value) if isinstance(value, list) else [value]

    def _names(self, value: object) -> list[str]:
        if _is_jinja(value):
            raise self._unreadable(OVERRIDES)
        return list(map(str, value)) if isinstance(value, list) else list(options.ENABLED_FILTERS.parse(str(value)))

    def _sections(self, variable: str) -> dict[str, Any]:
        sections = self.values.get(variable) or {}
        if not isinstance(sections, dict):
            raise self._unreadable(variable)
        return sections

    def _overriding(self, option: Option, variable: str = OVERRIDES) -> list[tuple[dict[str, Any], str]]:
        """The sections of the overrides that set the option, each with the name that it has there."""
        return [
            (section, spelling.name)
            for name, section in self._sections(variable).items()
            for spelling in option.spellings
            if str(name).lower() == spelling.section.lower() and isinstance(section, dict) and spelling.name in section
        ]

    def _override(self, option: Option, value: object, variable: str = OVERRIDES) -> None:
        self.values[variable] = sections = self._sections(variable)
        section = sections.setdefault(option.spellings[0].section, {})
        if not isinstance(section, dict):
            raise self._unreadable(variable)
        section[option.name] = value

    def _unreadable(self, name: str) -> GpuError:
        return GpuError(
            f"{name} in {self._origins[name]} must be added to, but only Jinja knows its shape. "
            "Write it as a plain list or mapping, which may have Jinja in its values."
        )


def _would_be_lost(what: str, variable: str) -> GpuError:
    return GpuError(
        f"The host has {what}, which no variable shows, so it would be lost. Add it to {variable} in the host's "
        "variables, or if it is meant to go, run the deployer first."
    )


def _variable(option: Option) -> str:
    return _SPECS if option is options.DEVICE_SPEC else _ALIASES


def _has_a_say(record: NovaChange, option: Option) -> bool:
    removed = record.remove_device_specs if option is options.DEVICE_SPEC else record.remove_aliases
    return bool(own_items(record, option) or removed)


def _is_jinja(value: object) -> bool:
    return bool(re.search(r"\{[{%]", str(value)))


def _repeats(value: object) -> list[Any]:
    """The lines that an override gives. config_template joins a list into one."""
    if isinstance(value, (dict, set)):
        return list(value)
    return [",".join(map(str, value)) if isinstance(value, list) else value]


def _items(line: object) -> list[Any]:
    if isinstance(line, str):
        return items_of(line.replace(r"\$", "$"))
    try:
        inert_json(line)
    except TypeError:  # it has a tagged value, and is carried unread
        return []
    return [line]


def _remainder(record: NovaChange, option: Option, line: object) -> object:
    items = _items(line)
    kept = [item for item in items if not supersedes(record, option, item)]
    if len(kept) == len(items):
        return line
    return to_text(inert_json(kept)) if kept else None
