"""Rules about lines of nova.conf that Nova does not know, or refuses."""

from __future__ import annotations

import json
import re
from collections.abc import Iterator
from dataclasses import replace

from ....module_utils._model.bounds import load_json
from ....module_utils._model.nova import OptionLine, Service, ServiceConfig
from ....module_utils._model.wording import nearest
from ....module_utils._nova_conf import options
from ..._deployers.tools import Setting
from ..._fleet.compute_host import ComputeHost
from ..._fleet.host import Host
from ..._nova import features
from ..._nova.alias_schema import line_fault
from ..._nova.device_spec import MATCHING_KEYS, valid_specs
from ..._nova.fatal import (
    FLAG_TAGS,
    Fault,
    faults_in_settings,
    faults_with_host,
    faults_with_providers,
    spec_line_fault,
)
from ..applying import change
from ..edits import replace_spec, rewritten
from ..findings import Problem
from ..phrases import place, setting, typed
from ..register import on_compute, on_host

_OPTIONS = (*options.NOVA_OPTIONS, *options.MDEV_OPTIONS, *options.PLACEMENT_LIMITS)
_BY_NAME = {spelling.name: option for option in _OPTIONS for spelling in option.spellings}
_SPEC_KEYS = (*MATCHING_KEYS, *FLAG_TAGS, "resource_class", "traits", "physical_network", "trusted", "remote_managed")


@on_host("config-unknown-option")
def unknown_option(host: Host) -> Iterator[Problem]:
    for config in host.configs:
        for line in (line for line in config.lines if line.value is None):
            option = _BY_NAME[nearest(line.name, _BY_NAME) or options.DEVICE_SPEC.name]
            if option in options.MDEV_OPTIONS:
                enabled = [section.type for section in config.settings.mdev_types]
                option = option.of_type(nearest(line.section, enabled) or "TYPE")
            yield Problem(
                f"[{line.section}] {line.name}" if line.name in _BY_NAME else line.name,
                f"{place(line)} sets {line.name} under [{line.section}]. Nova has no such option, and says nothing.",
                change(host, config, f"Replace the line {place(line)} with {setting(host, option, 'ITS_VALUE')}"),
            )
        for line in config.lines:
            if line.value is not None and (meant := meant_section(config, line)):
                cause = f"{line.file} has this section, and Nova looks for the type as it is enabled."
                yield Problem(f"[{line.section}]", cause, change(host, config, f"Rename it to [{meant}]"))
    host.require_all_configs()


def meant_section(config: ServiceConfig, line: OptionLine) -> str | None:
    """That of an enabled type, where the line's own differs from it only in punctuation."""
    prefix, _, typed_type = line.section.lower().partition("_")
    enabled = {section.type.lower(): section.type for section in config.settings.mdev_types}
    if typed_type in enabled:
        return None
    return next((f"{prefix}_{name}" for key, name in enabled.items() if _bare(key) == _bare(typed_type)), None)


def _bare(name: str) -> str:
    return re.sub(r"[\W_]", "", name)


@on_compute("config-unknown-option")
def unknown_key(host: ComputeHost) -> Iterator[Problem]:
    for text in host.settings.device_specs:
        for spec in valid_specs([text]):
            # A key that the entry has already was not meant, and neither is an interface's name for a GPU.
            unused = [key for key in _SPEC_KEYS if key not in spec.entry and key != "devname"]
            meant = {key: close for key in spec.entry if key not in _SPEC_KEYS and (close := nearest(key, unused))}
            mended = rewritten(text, spec, {meant.get(key, key): value for key, value in spec.entry.items()})
            for key in meant:
                line = typed(host.service, options.DEVICE_SPEC, text)
                yield Problem(
                    key,
                    f"The {line.name} at {place(line)} has the key {key!r}, which Nova takes as a tag with no meaning.",
                    change(host, host.service, replace_spec(host, text, mended)),
                )


@on_host("config-invalid")
def malformed_file(host: Host) -> Iterator[Problem]:
    for config in host.nova.services:
        if config.malformed:
            fix = change(host, config, f"Correct or remove the line {config.malformed}")
            yield Problem(config.malformed, str(config.error), fix)


@on_host("config-invalid")
def invalid_value(host: Host) -> Iterator[Problem]:
    for config in host.configs:
        for rejected in config.rejected:
            line = rejected.line
            cause = f"{place(line)} has `{line.name} = {line.value}`. {rejected.reason}"
            edit = f"Correct or remove {'the line ' if line.line else ''}{place(line)}"
            yield Problem(line.name, cause, change(host, config, edit))
        for fault in faults_in_settings(config.service, config.settings, host.release, config.scheduling):
            yield _invalid_alias(host, config, fault) if fault.option is options.ALIAS else _fatal(host, config, fault)
    host.require_all_configs()


def _needs_pci_in_placement(host: Host, config: ServiceConfig, fault: Fault) -> bool:
    with_it = faults_in_settings(config.service, replace(config.settings, pci_in_placement=True), host.release)
    return fault.key not in {each.key for each in with_it}


def _invalid_alias(host: Host, config: ServiceConfig, fault: Fault) -> Problem:
    text = fault.value or ""
    line = typed(config, options.ALIAS, text)
    if items := _mended_aliases(host, text):
        fix = (
            f"Replace the line {place(line)} with {' and '.join(setting(host, options.ALIAS, each) for each in items)}"
        )
    elif _needs_pci_in_placement(host, config, fault):
        fix = f"Set {setting(host, options.PCI_IN_PLACEMENT, 'true')} here too, or add the ids"
        if host.cannot_set(Setting.PCI_IN_PLACEMENT):
            fix = f"Add vendor_id and product_id to the line {place(line)}"
    else:
        fix = f"Correct or remove the line {place(line)}"
    return Problem(
        line.name,
        f"Nova {host.release} refuses `{text}` at {place(line)}: {fault.reason}. "
        f"That breaks every alias{'' if config.service is Service.API or fault.stops else ' in a resize'}.",
        change(host, config, fix),
    )


def _mended_aliases(host: Host, text: str) -> list[object]:
    """The items of a list, where each would be a valid line by itself."""
    try:
        items = load_json(text)
    except ValueError:
        return []
    is_sound = isinstance(items, list) and not any(line_fault(json.dumps(item), host.release) for item in items)
    return items if is_sound else []


@on_compute("config-invalid")
def invalid_devices(host: ComputeHost) -> Iterator[Problem]:
    for fault in faults_with_host(host.settings, host.facts, host.release):
        yield _fatal(host, host.service, fault)


@on_compute("config-invalid")
def reporting_turned_off(host: ComputeHost) -> Iterator[Problem]:
    if not host.settings.report_in_placement and features.PCI_REPORTING.is_in(host.release):
        for fault in faults_with_providers(host.settings, host.cloud.children[host.root.uuid], host.release):
            yield _fatal(host, host.service, fault)


def _fatal(host: Host, config: ServiceConfig, fault: Fault) -> Problem:
    line, cards = typed(config, fault.option, fault.value), (fault.address,) if fault.address else ()
    cause = f"nova-{config.service.value} does not start with the {line.name} at {place(line)}: {fault.reason}."
    edit = fault.remedy
    if isinstance(host, ComputeHost) and fault.option is options.DEVICE_SPEC and fault.value:
        strict = _as_strict_json(fault.value)
        if strict != fault.value and not spec_line_fault(strict, config.settings, host.release):
            edit = replace_spec(host, fault.value, strict)
    return Problem(line.name, cause, change(host, config, edit), cards=cards)


def _as_strict_json(text: str) -> str:
    """Mends the two slips that Python's syntax allows: single quotes, and a comma after the last item."""
    return re.sub(r",\s*([]}])", r"\1", text.replace("'", '"'))
