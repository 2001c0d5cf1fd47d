"""The rules of config-ignored: settings that Nova accepts, and then does not act on."""

from __future__ import annotations

from collections.abc import Iterator
from dataclasses import replace

from ....module_utils._model.address import is_address, parse_address
from ....module_utils._model.mechanism import Mechanism
from ....module_utils._model.nova import MdevSection, OptionLine, Service, ServiceConfig
from ....module_utils._model.wording import nearest
from ....module_utils._nova_conf import options
from ....module_utils._nova_conf.options import Option
from ..._deployers.tools import Setting
from ..._fleet.compute_host import ComputeHost
from ..._fleet.host import Host
from ..._nova import features
from ..._nova.device_spec import DeviceSpec, valid_specs
from ..._nova.fatal import FLAG_TAGS
from ..._nova.names import VGPU, AttachmentType
from ..._nova.offers import COMPANION, Offer, honoured_sections
from ..applying import change
from ..demand import severity_of
from ..edits import disable_type, replace_spec, rewritten
from ..findings import ERROR, WARNING, Problem, Severity
from ..phrases import (
    DEVICE_ADDRESSES,
    MAX_INSTANCES,
    MDEV_CLASS,
    is_line_of,
    parents_setting,
    place,
    setting,
    some,
    type_name,
    typed,
)
from ..placement_tags import needs_placement
from ..register import on_compute, on_host
from .capacity import best_parents_of_type
from .config import meant_section


@on_host("config-ignored")
def unread_lines(host: Host) -> Iterator[Problem]:
    for config in host.configs:
        for line in (line for line in config.lines if line.value is not None):
            option = _option_of(line)
            if option and config.service in option.users and not meant_section(config, line):
                yield from _unread_line(host, config, line, option)
    host.require_all_configs()
    host.require_release()


def _option_of(line: OptionLine) -> Option | None:
    mdev_type = line.section.partition("_")[2]
    known = (*options.NOVA_OPTIONS, *(option.of_type(mdev_type) for option in options.MDEV_OPTIONS))
    return next((option for option in known if is_line_of(line, option)), None)


def _unread_line(host: Host, config: ServiceConfig, line: OptionLine, option: Option) -> Iterator[Problem]:
    spellings = option.read_by(host.release.major)
    enabled = [section.type for section in config.settings.mdev_types]
    mdev_type = line.section.partition("_")[2].lower() if option not in options.NOVA_OPTIONS else None
    twins = [
        each for each in config.lines if (each.file, each.section, each.name) == (line.file, line.section, line.name)
    ]
    if not any((each.section.lower(), each.name) == (line.section.lower(), line.name) for each in spellings):
        cause = f"Nova {host.release} does not read [{line.section}] {line.name}."
        fix = f"Remove the line {place(line)}, or upgrade to Nova {option.spellings[-1].since}"
        if spellings:
            fix = f"Replace the line {place(line)} with {setting(host, option, line.value)}"
    elif (override := next((each for each in config.overrides if is_line_of(each, option)), None)) and (
        override.value != line.value
    ):
        cause = f"The environment of the {config.service.value} service has {override.file[1:]}, which overrides it."
        fix = f"Remove the line {place(line)}, or the variable"
    elif mdev_type and mdev_type not in map(str.lower, enabled):
        cause = f"[{line.section}] is not read, because {mdev_type} is not among the enabled types."
        fix = f"Remove the section [{line.section}]"
        if _can_enable(host, line, mdev_type):
            enabling = setting(host, options.ENABLED_MDEV_TYPES, ",".join([*enabled, mdev_type]))
            fix = f"Set {enabling}, or remove the section [{line.section}]"
    elif option not in (options.DEVICE_SPEC, options.ALIAS) and twins[-1].value != line.value:
        cause = f"Line {twins[-1].line} sets it again, and only the last counts."
        fix = f"Remove the line {place(line)}, once line {twins[-1].line} has all that is meant"
    else:
        return
    yield Problem(line.name, f"{place(line)}: {cause}", change(host, config, fix))


def _can_enable(host: Host, line: OptionLine, mdev_type: str) -> bool:
    """Whether a card has the type. nova-compute does not start if two enabled types list one parent."""
    if not isinstance(host, ComputeHost) or not host.is_seen:
        return False
    taken = {address for section in host.settings.mdev_types for address in section.device_addresses}
    lines = (each for each in host.service.lines if each.section == line.section and each.name == DEVICE_ADDRESSES.name)
    listed = {address.strip() for each in lines for address in (each.value or "").split(",")}
    return not listed & taken and any(host.vgpu_type(card, mdev_type) for card in host.facts.cards)


@on_host("config-ignored")
def scheduling_half_on(host: Host) -> Iterator[Problem]:
    control = [config for config in host.configs if config.service in (Service.SCHEDULER, Service.CONDUCTOR)]
    for config in control:
        if host.fleet.pci_in_placement and not config.settings.pci_in_placement:
            yield Problem(
                options.PCI_IN_PLACEMENT.name,
                f"It is on for the API and off for the {config.service.value}, so it holds for only part of a boot.",
                change(host, config, f"Set {setting(host, options.PCI_IN_PLACEMENT, 'true')} for it too"),
            )


@on_compute("config-ignored")
def ignored_sections(host: ComputeHost) -> Iterator[Problem]:
    sections = host.settings.mdev_types
    listed, default = honoured_sections(sections, host.release)
    for section in sections:
        if section in listed:
            yield from _unmatched_addresses(host, section) if section.type != COMPANION.type else ()
        elif section.type == default:
            yield from _default_type(host, section)
        elif section.type != COMPANION.type:
            cause = f"Nova {host.release} puts {default} on every {'unlisted ' if listed else ''}parent, and never "
            can_list = features.MDEV_ADDRESSES.is_in(host.release)
            fix = "Give every enabled type its own device_addresses" if can_list else "Upgrade to Nova 22.2.1"
            fix += f". If {section.type} is not wanted: {disable_type(host, section.type)}"
            # Some deployers list every type that a card has. No boot fails for one that nothing else names.
            severity = ERROR if section.device_addresses or section.mdev_class else WARNING
            yield _problem(host, options.ENABLED_MDEV_TYPES, f"{cause}offers {section.type}.", fix, severity)
        yield from _dropped_parents(host, section)


def _default_type(host: ComputeHost, section: MdevSection) -> Iterator[Problem]:
    offered = {offer.address for offer in host.all_offers if offer.mdev_type == section.type}
    addresses, release = DEVICE_ADDRESSES.of_type(section.type), host.release
    if len(host.settings.mdev_types) > 1 and not features.LONE_MDEV_SECTION.is_in(release):
        fix = "Give every enabled type its own device_addresses"
    else:
        fix = parents_setting(host, section.type, section.device_addresses or best_parents_of_type(host, section.type))
    if section.device_addresses and offered - set(section.device_addresses):
        cause = f"Nova {release} ignores it here, and offers {section.type} on all {len(offered)} parents."
        yield _problem(host, addresses, cause, fix)
    if section.mdev_class not in (None, VGPU):
        cause = f"Nova {release} publishes {section.type} as {VGPU} here, and not as {section.mdev_class}."
        yield _problem(host, MDEV_CLASS.of_type(section.type), cause, fix, ERROR)
    kinds = [kind for card in host.facts.cards if card.mdev_parents for kind in card.vgpu_types]
    if kinds and not any(offer.attachment is AttachmentType.MDEV for offer in host.all_offers):
        close = nearest(section.type, [kind.name for kind in kinds])
        fitting = [kind for kind in kinds if kind.name == close][:1] or list(dict.fromkeys(kinds))
        fix = f"Enable a type that the cards have, by its id: {some(map(type_name, fitting))}"
        if len(fitting) == 1:
            enabled = (fitting[0].id if each is section else each.type for each in host.settings.mdev_types)
            line = setting(host, options.ENABLED_MDEV_TYPES, ",".join(enabled))
            fix = f"Name the type by its id, {type_name(fitting[0])}. Set {line}"
        problem = _problem(host, options.ENABLED_MDEV_TYPES, f"No card of this host has the type {section.type}.", fix)
        yield replace(problem, fix=f"{problem.fix} Nova then offers it on every parent, so audit again.")


def _unmatched_addresses(host: ComputeHost, section: MdevSection) -> Iterator[Problem]:
    option, listed = DEVICE_ADDRESSES.of_type(section.type), section.device_addresses
    if misspelt := [text for text in listed if is_address(text) and text != parse_address(text)]:
        mended = ",".join(parse_address(text) if text in misspelt else text for text in listed)
        cause = f"Nova compares addresses as text in lower case, so {some(misspelt)} can never match."
        yield _problem(host, option, cause, f"Write {setting(host, option, mended)}")
    for card in (card for card in host.facts.cards if card.mdev_parents or card.mechanism is Mechanism.HIDDEN):
        kind, named = host.vgpu_type(card, section.type), set(listed) & set(card.addresses)
        if named and card.vgpu_types and not kind:
            cause = f"{card.address} has no type {section.type}."
            fix = f"List it under one of its own: {some(map(type_name, card.vgpu_types))}"
        elif card.address in named and not card.mechanism.is_on_pf:
            vfs = [*(text for text in listed if text != card.address), *card.vfs[: kind.capacity if kind else 0]]
            cause = f"{card.address} is the PF, and this card makes its mdevs on its VFs."
            fix = f"With the VFs on, write {setting(host, option, ','.join(dict.fromkeys(vfs)) or '...')}"
        elif named and kind and kind.creatable is False and not card.mdevs:
            needed = "a free MIG instance of its profile" if kind.mig_backed else "MIG to be off"
            cause = f"The empty card {card.address} cannot create {type_name(kind)}, which needs {needed}."
            fix = f"Compare `nvidia-smi mig -i {card.address} -lgi` with the type, and change one of them"
        else:
            continue
        yield _problem(host, option, cause, fix, cards=(card.address,))


def _dropped_parents(host: ComputeHost, section: MdevSection) -> Iterator[Problem]:
    for card in host.offered_cards if section.max_instances else ():
        kind, offer = host.vgpu_type(card, section.type), host.offers.get((AttachmentType.MDEV, card.address))
        if kind and offer and offer.mdev_type == kind.id and kind.capacity > (section.max_instances or 0):
            cause = f"{card.address} holds {kind.capacity}, which is more, so Nova offers none of it."
            yield _problem(host, MAX_INSTANCES.of_type(kind.id), cause, "Remove max_instances", cards=(card.address,))


@on_compute("config-ignored")
def ignored_specs(host: ComputeHost) -> Iterator[Problem]:
    """Lines with the same fault give one finding, since there is a line for each VF."""
    lines = host.settings.device_specs
    faults = [fault for text in lines for spec in valid_specs([text]) for fault in _spec_faults(host, text, spec)]
    for cause, fix in dict.fromkeys(faults):
        yield _problem(host, options.DEVICE_SPEC, cause, fix)


@on_compute("config-ignored")
def tags_of_network_cards(host: ComputeHost) -> Iterator[Problem]:
    """Lines for GPUs are often copied from those for NICs."""
    found: dict[str, list[Offer]] = {}
    for offer in (each for each in host.all_offers if each.spec and host.card_at(each.address)):
        if offer.spec and offer.spec.is_neutrons and host.settings.report_in_placement:
            found.setdefault("physical_network", []).append(offer)
        if offer.flag("remote_managed") and features.REMOTE_MANAGED.is_in(host.release):
            found.setdefault("remote_managed", []).append(offer)
    for tag, offers in found.items():
        line, addresses = typed(host.service, options.DEVICE_SPEC), [offer.address for offer in offers]
        effect = "keeps it out of Placement" if tag == "physical_network" else "keeps it for Neutron's smart NICs"
        is_hidden = tag != "physical_network" or host.fleet.pci_in_placement
        yield Problem(
            tag,
            f"The {line.name} in {line.file} tags the GPU {some(addresses)} with {tag}, which {effect}.",
            change(host, host.service, f"Take {tag} out of that entry, or put an entry for the GPU before it"),
            severity_of(host, offers) if is_hidden else WARNING,
            cards=tuple(dict.fromkeys(map(host.facts.pf_of, addresses))),
            devices=tuple(addresses),
        )


def _spec_faults(host: ComputeHost, text: str, spec: DeviceSpec) -> Iterator[tuple[str, str]]:
    for tag, feature in FLAG_TAGS.items():
        if tag in spec.entry and not feature.is_in(host.release):
            yield f"Nova {host.release} does nothing with the tag {tag}.", f"Upgrade to Nova {feature.since[0]}"
    # The pools name their class ahead of the day on which reporting is turned on.
    is_ours = host.fleet.is_class_of_a_pool(str(spec.tags.get("resource_class")))
    if needs_placement(spec.entry) and not (is_ours or host.settings.report_in_placement):
        reporting = setting(host, options.REPORT_IN_PLACEMENT, "true")
        fix = f"Set {reporting}, which needs Nova 26 and cannot be undone, or remove those tags"
        if host.cannot_set(Setting.REPORT_IN_PLACEMENT):
            plain = {key: value for key, value in spec.entry.items() if key not in ("resource_class", "traits")}
            fix = replace_spec(host, text, rewritten(text, spec, plain))
        yield "Its resource_class and traits mean nothing without report_in_placement.", fix
    address, function = spec.entry.get("address"), host.functions.get(spec.address or "")
    if spec.matched_in(host.facts):
        return
    if isinstance(address, dict) and (lowered := {key: str(each).lower() for key, each in address.items()}) != address:
        cause = "An address by fields is matched against lower case, so one with capitals matches nothing."
        yield cause, replace_spec(host, text, rewritten(text, spec, {**spec.entry, "address": lowered}))
    elif function and not spec.is_neutrons and not spec.entry.get("devname"):
        ids = {"vendor_id": function.vendor_id, "product_id": function.product_id}
        cause = f"{function.address} is a {function.pci_id}, so the entry that names it matches nothing."
        yield cause, replace_spec(host, text, rewritten(text, spec, {**spec.entry, **ids}))


def _problem(
    host: ComputeHost,
    option: Option,
    cause: str,
    fix: str,
    severity: Severity | None = None,
    cards: tuple[str, ...] = (),
) -> Problem:
    line = typed(host.service, option)
    cause = f"[{line.section}] {line.name} at {place(line)}: {cause}"
    return Problem(line.name, cause, change(host, host.service, fix), severity, cards=cards)
