"""Which functions a nova-compute offers, given its settings, its release and its host."""

from __future__ import annotations

from collections.abc import Collection, Iterator, Sequence
from dataclasses import dataclass

from ...module_utils._model.hardware import HostFacts
from ...module_utils._model.nova import MdevSection, Settings
from ...module_utils._model.release import Release
from . import features
from .device_spec import KERNEL_SPELLING, DeviceSpec, as_boolean, valid_specs
from .names import VGPU, AttachmentType, pci_class

# Before Nova 29 a lone type's section is ignored, so a second type, on an address that no host has, keeps it company.
COMPANION = MdevSection("gpufleet-unused", ("ffff:ff:1f.7",))


@dataclass(frozen=True)
class Offer:
    address: str
    attachment: AttachmentType
    resource_class: str
    mdev_type: str | None = None
    spec: DeviceSpec | None = None  # for a PCI device, the entry that supplies its tags

    def flag(self, tag: str) -> bool | None:
        """None where the tag is not set."""
        return as_boolean(self.spec.entry.get(tag)) if self.spec else None


def offers_of(settings: Settings, facts: HostFacts, release: Release) -> list[Offer]:
    """Functions that are named by their address count even while they do not exist."""
    return [*_pci_offers(settings, facts), *_mdev_offers(settings.mdev_types, facts, release)]


def _pci_offers(settings: Settings, facts: HostFacts) -> Iterator[Offer]:
    specs = valid_specs(settings.device_specs)
    first_specs = {function.address: spec for spec in reversed(specs) for function in spec.matched_in(facts)}
    for function in facts.functions:
        if spec := first_specs.get(function.address):
            yield _pci_offer(function.address, spec, function.vendor_id, function.product_id)
    for spec in specs:
        if spec.address and spec.address not in facts.functions_by_address:
            yield _pci_offer(spec.address, spec, spec.vendor_id or "", spec.product_id or "")


def _pci_offer(address: str, spec: DeviceSpec, vendor_id: str, product_id: str) -> Offer:
    resource_class = pci_class(str(spec.tags.get("resource_class") or ""), vendor_id, product_id)
    return Offer(address, AttachmentType.PCI, resource_class, spec=spec)


def honoured_sections(sections: tuple[MdevSection, ...], release: Release) -> tuple[list[MdevSection], str | None]:
    """The sections whose addresses this release obeys, and the type that it puts on every other parent."""
    listed = [section for section in sections if section.device_addresses]
    if features.LONE_MDEV_SECTION.is_in(release):
        return listed, next((section.type for section in sections if not section.device_addresses), None)
    if features.MDEV_ADDRESSES.is_in(release) and len(listed) == len(sections) > 1:
        return listed, None
    return [], sections[0].type if sections and features.MDEVS.is_in(release) else None


def _mdev_offers(sections: tuple[MdevSection, ...], facts: HostFacts, release: Release) -> Iterator[Offer]:
    listed, default_type = honoured_sections(sections, release)
    for section in listed:
        # Nova compares the text, so an address in upper case never matches.
        for address in filter(KERNEL_SPELLING.fullmatch, section.device_addresses):
            yield Offer(address, AttachmentType.MDEV, section.mdev_class or VGPU, section.type)
    named = {address for section in listed for address in section.device_addresses}
    for card in facts.cards:
        if any(kind.id == default_type for kind in card.vgpu_types):
            yield from (
                Offer(at, AttachmentType.MDEV, VGPU, default_type) for at in card.mdev_parents if at not in named
            )


def within_limits(
    offers: Sequence[Offer], sections: Sequence[MdevSection], facts: HostFacts, reported: Collection[str]
) -> list[Offer]:
    """Those that max_instances leaves. Nova fills it in libvirt's order, which shows only in what it has `reported`."""
    left = {section.type: section.max_instances for section in sections if section.max_instances}
    occupied = {mdev.parent for card in facts.cards for mdev in card.mdevs}
    whole_cards = {(card.address, kind.id): kind.capacity for card in facts.cards for kind in card.vgpu_types}
    dropped = set()
    for offer in sorted(offers, key=lambda each: (each.address not in occupied, each.address not in reported)):
        if offer.mdev_type in left:
            size = whole_cards.get((offer.address, offer.mdev_type), 1)
            if size <= left[offer.mdev_type] or (size == 1 and offer.address in occupied):
                left[offer.mdev_type] -= size
            else:
                dropped.add(offer.address)
    return [offer for offer in offers if offer.attachment is AttachmentType.PCI or offer.address not in dropped]
