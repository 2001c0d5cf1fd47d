"""Device settings with which nova-compute does not start."""

from __future__ import annotations

import re
from collections import Counter, defaultdict
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass

from ...module_utils._model.errors import GpuError
from ...module_utils._model.hardware import Function
from ...module_utils._model.nova import MdevSection, Settings
from ...module_utils._model.release import Release
from ...module_utils._model.wording import listing
from . import features
from .device_spec import DeviceSpec, as_boolean, parse_line
from .names import Route, is_custom, pci_traits
from .offers import Offer, honoured_sections

# The tags that Nova reads as yes or no, with the feature that brought each.
FLAG_TAGS = {
    "managed": features.MANAGED_TAG,
    "live_migratable": features.PCI_LIVE_MIGRATION,
    "one_time_use": features.ONE_TIME_USE,
}


@dataclass(frozen=True)
class Fault:
    reason: str
    remedy: str
    address: str  # of the PF that it concerns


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
        if offer.route is Route.PCI and offer.spec and not offer.spec.is_neutrons and offer.address in functions:
            by_pf[functions[offer.address].physfn or offer.address].append((offer, offer.spec))
    for pf, members in by_pf.items():
        vf_specs = [spec for offer, spec in members if offer.address != pf]
        kinds = {(offer.resource_class, frozenset(pci_traits(spec.tags.get("traits")))) for offer, spec in members}
        names = {name for resource_class, traits in kinds for name in (resource_class, *traits)}
        if 0 < len(vf_specs) < len(members):
            yield Fault(f"it matches both {pf} and its VFs", "List either the VFs, each by its address, or the PF", pf)
        elif len(kinds) > 1:
            yield Fault(f"the VFs of {pf} differ in class or traits", "Give them all one class and the same traits", pf)
        elif illegal := sorted(name for name in names if name.startswith("CUSTOM_") and not is_custom(name)):
            yield Fault(f"Placement refuses {listing(illegal)}", "Use only letters, digits and underscores", pf)
        elif features.ONE_TIME_USE.is_in(release) and any("one_time_use" in spec.entry for spec in vf_specs):
            yield Fault(f"the VFs of {pf} have one_time_use", "Remove that tag, which is for whole cards", pf)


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
