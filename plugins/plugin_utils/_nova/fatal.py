"""Settings with which a service of Nova does not start. The audit and the planner both judge by these rules."""

from __future__ import annotations

import re
from collections import Counter, defaultdict
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass

from ...module_utils._model.cloud import NOVA_PCI_TRAIT, Provider
from ...module_utils._model.errors import GpuError
from ...module_utils._model.hardware import Function, HostFacts, Libvirt
from ...module_utils._model.nova import MdevSection, Service, Settings
from ...module_utils._model.release import Release
from ...module_utils._model.wording import listing, nearest
from ...module_utils._nova_conf import options
from ...module_utils._nova_conf.options import Option
from . import features, filters
from .alias_schema import alias_faults
from .device_spec import DeviceSpec, as_boolean, parse_line, valid_specs
from .names import AttachmentType, is_custom, pci_traits
from .offers import Offer, honoured_sections, offers_of

# The tags that Nova reads as yes or no, with the feature that brought each.
FLAG_TAGS = {
    "managed": features.MANAGED_TAG,
    "live_migratable": features.PCI_LIVE_MIGRATION,
    "one_time_use": features.ONE_TIME_USE,
}
_NEW_LIBVIRT, _NEW_QEMU = (10, 0, 0), (8, 2, 2)
NEW_HYPERVISOR = "libvirt 10.0 and QEMU 8.2.2"


@dataclass(frozen=True)
class Fault:
    option: Option
    reason: str
    remedy: str
    value: str | None = None  # of the line at fault, where it is one line
    address: str | None = None  # of the PF that it concerns
    stops: bool = True  # False for an alias on a release that starts with it, and then fails each request

    @property
    def key(self) -> tuple[Option, str]:
        """Equal for the same fault before and after a change."""
        return self.option, self.value or self.address or self.reason


def faults_in_settings(
    service: Service, settings: Settings, release: Release, scheduling: Mapping[str, str] | None = None
) -> Iterator[Fault]:
    """Those that show without a look at the host or the cloud. `scheduling` is that of the service's config."""
    if service in options.ALIAS.users:
        stops = features.ALIAS_VALIDATION.is_in(release)
        for line, reason in alias_faults(settings.aliases, release, settings.pci_in_placement):
            yield Fault(options.ALIAS, reason, "Correct or remove that line", line, stops=stops)
    if service is Service.SCHEDULER:
        yield from _filter_faults(settings.enabled_filters or (), release, scheduling)
    if service is Service.COMPUTE:
        yield from _device_faults(settings, release)


def faults_with_host(settings: Settings, facts: HostFacts, release: Release) -> Iterator[Fault]:
    """Those of a nova-compute that depend on its devices and its hypervisor."""
    if needs_new_hypervisor(settings, release) and (old := _old_versions(facts.libvirt)):
        reason = f"live_migratable, even where it is false, needs {NEW_HYPERVISOR}, and this host has {listing(old)}"
        yield Fault(options.DEVICE_SPEC, reason, "Upgrade the host, or leave live_migratable out")
    if settings.report_in_placement:
        yield from reporting_faults(offers_of(settings, facts, release), facts.functions_by_address, release)


def faults_with_providers(settings: Settings, providers: Sequence[Provider], release: Release) -> Iterator[Fault]:
    """Those of a nova-compute that depend on what it has reported before."""
    has_reported = any(NOVA_PCI_TRAIT in provider.traits for provider in providers)
    if has_reported and not settings.report_in_placement and features.PCI_REPORTING.is_in(release):
        reason = "it is off, and Placement already has this host's PCI devices"
        yield Fault(options.REPORT_IN_PLACEMENT, reason, "Set `[pci] report_in_placement = true`")


def needs_new_hypervisor(settings: Settings, release: Release) -> bool:
    tagged = (line for line in settings.device_specs if "live_migratable" in line)
    has_tag = any(spec.entry.get("live_migratable") is not None for spec in valid_specs(tagged))
    return has_tag and features.PCI_LIVE_MIGRATION.is_in(release)


def _old_versions(libvirt: Libvirt) -> list[str]:
    found = (("libvirt", libvirt.version, _NEW_LIBVIRT), ("QEMU", libvirt.qemu_version, _NEW_QEMU))
    return [f"{name} {text}" for name, text, least in found if text and _numbers(text) < least]


def _numbers(version: str) -> tuple[int, ...]:
    return (*map(int, re.findall(r"\d{1,9}", version)), 0, 0)


def _filter_faults(names: Sequence[str], release: Release, scheduling: Mapping[str, str] | None) -> Iterator[Fault]:
    for name in (name for name in names if filters.is_lacking(name, release, scheduling)):
        if name in filters.PRESENT:
            remedy = "Add `available_filters = nova.scheduler.filters.all_filters` under [filter_scheduler]"
            yield Fault(options.ENABLED_FILTERS, "available_filters leaves out Nova's own filters", remedy)
            continue
        meant = None if name in filters.REMOVED else nearest(name, filters.PRESENT)
        remedy = f"Remove {name} from the list" + (f", or write {meant}" if meant else "")
        yield Fault(options.ENABLED_FILTERS, f"Nova {release} has no {name}", remedy)


def _device_faults(settings: Settings, release: Release) -> Iterator[Fault]:
    for line in settings.device_specs:
        if reason := spec_line_fault(line, settings, release):
            yield Fault(options.DEVICE_SPEC, reason, f"Correct `{line}`", line)
    for section, reason in mdev_address_faults(settings.mdev_types, release):
        remedy = "List each parent once, under one type, as in 0000:41:00.4"
        yield Fault(options.MDEV_OPTIONS[0].of_type(section.type), reason, remedy)
    for line in settings.device_specs if settings.report_in_placement else ():
        # Nova makes no exception for Neutron's devices here.
        for name in (spec.entry["devname"] for spec in valid_specs([line]) if spec.entry.get("devname")):
            yield Fault(options.DEVICE_SPEC, "report_in_placement forbids devname", f"Name {name} by its address", line)


def spec_line_fault(line: str, settings: Settings, release: Release) -> str | None:
    try:
        return next(filter(None, (_tag_fault(spec, settings, release) for spec in parse_line(line))), None)
    except GpuError as error:
        return str(error)


def _tag_fault(spec: DeviceSpec, settings: Settings, release: Release) -> str | None:
    flags = {tag: spec.entry.get(tag) for tag, feature in FLAG_TAGS.items() if feature.is_in(release)}
    for tag, value in flags.items():
        if value is not None and as_boolean(value) is None:
            return f"its {tag} must be yes or no"
    if as_boolean(flags.get("one_time_use")) and not settings.report_in_placement:
        return "one_time_use needs report_in_placement = true"
    return None


def reporting_faults(offers: Sequence[Offer], functions: Mapping[str, Function], release: Release) -> Iterator[Fault]:
    """What Nova cannot put into Placement, where report_in_placement is on."""
    by_pf = defaultdict(list)
    for offer in offers:
        if (
            offer.attachment is AttachmentType.PCI
            and offer.spec
            and not offer.spec.is_neutrons
            and offer.address in functions
        ):
            by_pf[functions[offer.address].physfn or offer.address].append((offer, offer.spec))
    for pf, members in by_pf.items():
        if found := _provider_fault(pf, members, release):
            yield Fault(options.DEVICE_SPEC, f"with report_in_placement, {found[0]}", found[1], address=pf)


def _provider_fault(pf: str, members: Sequence[tuple[Offer, DeviceSpec]], release: Release) -> tuple[str, str] | None:
    """Why these functions of one card cannot be one provider, and the remedy."""
    vf_specs = [spec for offer, spec in members if offer.address != pf]
    kinds = {(offer.resource_class, frozenset(pci_traits(spec.tags.get("traits")))) for offer, spec in members}
    names = {name for resource_class, traits in kinds for name in (resource_class, *traits)}
    migratable = {bool(offer.flag("live_migratable")) for offer, _ in members}
    if 0 < len(vf_specs) < len(members):
        return f"it matches both {pf} and its VFs", "List either the VFs, each by its address, or the PF"
    if len(kinds) > 1:
        return f"the VFs of {pf} differ in class or traits", "Give them all one class and the same traits"
    if len(migratable) > 1 and features.LIVE_MIGRATABLE_TRAIT.is_in(release):
        return f"the VFs of {pf} differ in live_migratable", "Give them all the same value"
    if illegal := sorted(name for name in names if name.startswith("CUSTOM_") and not is_custom(name)):
        return f"Placement refuses {listing(illegal)}", "Use only letters, digits and underscores"
    if features.ONE_TIME_USE.is_in(release) and any("one_time_use" in spec.entry for spec in vf_specs):
        return f"the VFs of {pf} have one_time_use", "Remove that tag, which is for whole cards"
    return None


def mdev_address_faults(sections: tuple[MdevSection, ...], release: Release) -> Iterator[tuple[MdevSection, str]]:
    listed, _ = honoured_sections(sections, release)
    seen: Counter[str] = Counter()
    for section in listed:
        seen.update(section.device_addresses)
        if malformed := [repr(text) for text in section.device_addresses if not _is_mdev_parent(text)]:
            yield section, f"{listing(malformed)} is no complete PCI address"
        elif repeated := sorted({address for address in section.device_addresses if seen[address] > 1}):
            yield section, f"{listing(repeated)} is listed more than once"


def _is_mdev_parent(text: str) -> bool:
    return re.match(r"[\da-f]{4}:[\da-f]{2}:[\da-f]{2}\.[\da-f]", text, re.IGNORECASE) is not None
