"""Rules about lines of nova.conf that Nova does not know, or refuses."""

from __future__ import annotations

import json
import re
from collections.abc import Iterator

from ...module_utils._model.bounds import load_json
from ...module_utils._model.cloud import NOVA_PCI_TRAIT
from ...module_utils._model.nova import OptionLine, Service, ServiceConfig
from ...module_utils._model.wording import nearest
from ...module_utils._nova_conf import options
from .._nova import features
from .._nova.alias_schema import alias_faults, line_fault
from .._nova.device_spec import MATCHING_KEYS, valid_specs
from .._nova.fatal import FLAG_TAGS, mdev_address_faults, reporting_faults, spec_line_fault
from .context.compute import Compute
from .context.host import Host
from .findings import Problem
from .phrases import DEVICE_ADDRESSES, place, restart, setting, typed
from .rules import on_compute, on_host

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
                f"Write {setting(host, option, '...')} instead.",
            )
        for line in config.lines:
            if line.value is not None and (meant := meant_section(config, line)):
                cause = f"{line.file} has this section, and Nova looks for the type as it is enabled."
                yield Problem(f"[{line.section}]", cause, f"Rename it to [{meant}], then {restart(config)}.")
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
def unknown_key(host: Compute) -> Iterator[Problem]:
    for text in host.settings.device_specs:
        for spec in valid_specs([text]):
            meant = {key: close for key in spec.entry if key not in _SPEC_KEYS and (close := nearest(key, _SPEC_KEYS))}
            mended = {meant.get(key, key): value for key, value in spec.entry.items()}
            for key in meant:
                line = typed(host.service, options.DEVICE_SPEC, text)
                yield Problem(
                    key,
                    f"The {line.name} at {place(line)} has the key {key!r}, which Nova takes as a tag with no meaning.",
                    f"Write {setting(host, options.DEVICE_SPEC, mended)}, then {restart(host.service)}.",
                )


@on_host("config-invalid")
def malformed_file(host: Host) -> Iterator[Problem]:
    for config in host.nova.services:
        if config.malformed:
            fix = f"Correct the line {config.malformed}, then restart the services that read it."
            yield Problem(config.malformed, str(config.error), fix)


@on_host("config-invalid")
def invalid_value(host: Host) -> Iterator[Problem]:
    for config in host.configs:
        for rejected in config.rejected:
            line = rejected.line
            cause = f"{place(line)} has `{line.name} = {line.value}`. {rejected.reason}"
            yield Problem(line.name, cause, f"Correct or remove the line {place(line)}.")
        if config.service in options.ALIAS.users:
            yield from _invalid_aliases(host, config)
    host.require_all_configs()


def _invalid_aliases(host: Host, config: ServiceConfig) -> Iterator[Problem]:
    settings = config.settings
    for text, reason in alias_faults(settings.aliases, host.release, settings.pci_in_placement):
        line = typed(config, options.ALIAS, text)
        if items := _mended_aliases(host, text):
            fix = f"Write {' and '.join(setting(host, options.ALIAS, item) for item in items)}"
        elif "pci_in_placement is off" in reason and "resource_class" in text:
            fix = f"Set {setting(host, options.PCI_IN_PLACEMENT, 'true')} here too, or add the ids"
        else:
            fix = f"Correct or remove the line {place(line)}"
        stops = config.service is Service.API or features.ALIAS_VALIDATION.is_in(host.release)
        yield Problem(
            line.name,
            f"Nova {host.release} refuses `{text}` at {place(line)}: {reason}. "
            f"That breaks every alias{'' if stops else ' in a resize'}.",
            f"{fix}, then {restart(config)}.",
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
def invalid_devices(host: Compute) -> Iterator[Problem]:
    service, settings = host.service, host.settings
    for text in settings.device_specs:
        if reason := spec_line_fault(text, settings, host.release):
            yield _fatal(host, typed(service, options.DEVICE_SPEC, text), reason, f"Correct `{text}`")
    for section, reason in mdev_address_faults(settings.mdev_types, host.release):
        line = typed(service, DEVICE_ADDRESSES.of_type(section.type))
        yield _fatal(host, line, reason, "List each parent once, under one type, as in 0000:41:00.4")
    if not settings.report_in_placement:
        return
    line = typed(service, options.DEVICE_SPEC)
    for spec in valid_specs(settings.device_specs):
        if spec.entry.get("devname") and not spec.is_neutrons:
            remedy = f"Name {spec.entry['devname']} by its address"
            yield _fatal(host, line, "report_in_placement forbids devname", remedy)
    for fault in reporting_faults(host.all_offers, host.functions, host.release):
        yield _fatal(host, line, f"with report_in_placement, {fault.reason}", fault.remedy, (fault.address,))


@on_compute("config-invalid")
def reporting_turned_off(host: Compute) -> Iterator[Problem]:
    if host.settings.report_in_placement or not features.PCI_REPORTING.is_in(host.release):
        return
    if any(NOVA_PCI_TRAIT in provider.traits for provider in host.cloud.children[host.root.uuid]):
        line, remedy = (
            typed(host.service, options.REPORT_IN_PLACEMENT),
            setting(host, options.REPORT_IN_PLACEMENT, "true"),
        )
        yield _fatal(host, line, "it is off, and Placement already has this host's PCI devices", f"Set {remedy}")


def _fatal(host: Compute, line: OptionLine, reason: str, remedy: str, cards: tuple[str, ...] = ()) -> Problem:
    cause = f"nova-compute does not start with the {line.name} at {place(line)}: {reason}."
    return Problem(line.name, cause, f"{remedy}, then {restart(host.service)}.", cards=cards)
