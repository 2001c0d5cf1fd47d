"""Rules that compare the devices in Nova's settings with those of the host."""

from __future__ import annotations

from collections import defaultdict
from collections.abc import Iterator

from ....module_utils._model.address import is_address, parse_address
from ....module_utils._model.hardware import NVIDIA, Card, Function
from ....module_utils._model.nova import Service
from ....module_utils._model.wording import listing
from ....module_utils._nova_conf import options
from ..._fleet.capacity.cards import unclaimed
from ..._fleet.compute_host import ComputeHost
from ..._fleet.unknown import Unknown
from ..._nova import features
from ..._nova.aliases import alias_matches, alias_pci_id
from ..._nova.device_spec import MATCHING_KEYS, DeviceSpec, valid_specs
from ..._nova.names import AttachmentType, provider_device
from ..._nova.offers import Offer
from ..findings import ERROR, WARNING, Problem
from ..phrases import DEVICE_ADDRESSES, place, restart, setting, some, typed
from ..register import on_compute


@on_compute("config-too-wide")
def too_wide(host: ComputeHost) -> Iterator[Problem]:
    caught = defaultdict(list)
    for offer in host.all_offers:
        if offer.spec and offer.address in host.functions:
            caught[repr(offer.spec.entry)].append(offer)
    for text in host.settings.device_specs:
        for spec in valid_specs([text]):
            offers = caught[repr(spec.entry)]
            has_keys = any(spec.entry.get(key) for key in MATCHING_KEYS)
            gpus = [offer.address for offer in offers if host.card_at(offer.address)]
            strays = [offer.address for offer in offers if _is_stray(host, spec, offer, gpus)]
            if (gpus and strays) or not has_keys:
                line = typed(host.service, options.DEVICE_SPEC, text)
                meant = [host.functions[address] for address in gpus if address not in strays]
                yield Problem(
                    line.name,
                    f"`{text}` at {place(line)} {'' if has_keys else 'has no key that Nova matches on, so it '}"
                    f"offers {some(f'{each} ({host.functions[each].pci_id})' for each in strays) if strays else 'all'}"
                    " too.",
                    f"{_narrower(host, spec, meant)}, then {restart(host.service)}.",
                    WARNING if has_keys else ERROR,
                )


def _is_stray(host: ComputeHost, spec: DeviceSpec, offer: Offer, gpus: list[str]) -> bool:
    function, card = host.functions[offer.address], host.card_at(offer.address)
    if card is None:
        owners = (each for each in host.facts.cards if offer.address in each.siblings)
        aliases = (alias for group in host.fleet.aliases.values() for alias in group if alias_pci_id(alias))
        is_named = any(alias_matches(alias, function, offer) for alias in aliases)
        return not (spec.is_neutrons or is_named or ("address" in spec.entry and any(owners)))
    if spec.is_neutrons:
        return True
    if offer.address == card.address:
        return any(vf in gpus for vf in card.vfs)
    return card.mechanism.makes_pci_devices and not spec.address and not _is_typed(card, offer.address)


def _is_typed(card: Card, vf: str) -> bool:
    return any(vgpu.address == vf for vgpu in card.vendor_vgpus)


def _narrower(host: ComputeHost, spec: DeviceSpec, meant: list[Function]) -> str:
    if not meant:
        return "Give it the address, vendor_id and product_id of each device that is meant"
    tags = {key: value for key, value in spec.tags.items() if any(spec.entry.get(each) for each in MATCHING_KEYS)}
    entries = [{"address": each.address, **tags} for each in meant]
    return f"Replace it with {setting(host, options.DEVICE_SPEC, entries)}"


@on_compute("device-missing")
def device_missing(host: ComputeHost) -> Iterator[Problem]:
    by_bus = defaultdict(list)
    for offer in host.offers.values():
        if offer.address not in host.functions:
            by_bus[offer.address.rpartition(":")[0]].append(offer)
    for offers in by_bus.values():
        addresses = sorted({offer.address for offer in offers})
        card = host.card_at(addresses[0])
        if card and card.dead:
            continue
        providers = host.providers if host.is_in_placement else {}
        left = filter(None, (providers.get(host.provider_key(each.attachment, each.address)) for each in offers))
        hurts = any(map(unclaimed, left)) or bool(host.facts.users_of(*addresses))
        if card and not card.vfs:
            enable = f"/usr/lib/nvidia/sriov-manage -e {card.address}"
            if card.vendor_id != NVIDIA:
                enable = f"echo {len(addresses)} > /sys/bus/pci/devices/{card.address}/sriov_numvfs"
            cause, fix = f"The VFs of {card.address} are off.", f"Run `{enable}`"
        else:
            option = DEVICE_ADDRESSES.of_type(name) if (name := offers[0].mdev_type) else options.DEVICE_SPEC
            line = typed(host.service, option)
            cause = f"{card.address} has only {len(card.vfs)} VFs." if card else "It was moved, removed or mistyped."
            fix = f"Compare with `lspci -Dnn`, and correct {line.name} in {line.file}"
        yield Problem(
            ", ".join(addresses),
            f"Nova's settings name {some(addresses)}, which the host does not have. {cause}",
            f"{fix}, then {restart(host.service)}.",
            ERROR if hurts else WARNING,
            cards=(card.address if card else addresses[0],),
            devices=tuple(addresses),
        )


@on_compute("mechanism-mismatch")
def mechanism_mismatch(host: ComputeHost) -> Iterator[Problem]:
    for card in (card for card in host.facts.cards if not card.dead):
        vfs = [offer for offer in host.offers_on(card, AttachmentType.PCI) if offer.address != card.address]
        upgrade = "" if features.MANAGED_TAG.is_in(host.release) else "Upgrade to Nova 31, which brought `managed`. "
        managed = [offer for offer in vfs if upgrade or offer.flag("managed") is not False]
        if card.mechanism.is_on_vfs and card.mechanism.makes_mdevs and vfs:
            cause = "Its driver makes vGPUs as mdevs, but Nova offers its VFs as PCI devices, which hold no GPU."
            example = setting(host, DEVICE_ADDRESSES.of_type("TYPE"), ",".join(offer.address for offer in vfs))
            fix = f"Take its VFs out of device_spec, enable an mdev type, and set {example}"
        elif not card.mechanism.makes_pci_devices:
            continue
        elif _is_set_up_for_mdevs(host, card):
            vf = card.vendor_vgpus[0].address if card.vendor_vgpus else card.vfs[0]
            cause = "Its driver makes vGPUs through vendor VFIO and has no mdevs, but Nova is set up for mdevs."
            fix = (
                f"{upgrade}Write the type's number to /sys/bus/pci/devices/{vf}/nvidia/current_vgpu_type, set "
                f"{setting(host, options.DEVICE_SPEC, {'address': vf, 'managed': 'no'})}, and so on for each vGPU. "
                "Ask for them by a type-VF alias"
            )
        elif managed:
            cause = f"libvirt would take {some(each.address for each in managed)} off NVIDIA's driver, ending the vGPU."
            entry = {**managed[0].spec.entry, "managed": "no"} if managed[0].spec else {}
            fix = f"{upgrade}Tag each of its VFs, as in {setting(host, options.DEVICE_SPEC, entry)}"
        else:
            continue
        yield Problem(card.address, cause, f"{fix}, then {restart(host.service)}.", cards=(card.address,))


def _is_set_up_for_mdevs(host: ComputeHost, card: Card) -> bool:
    enabled = {section.type for section in host.settings.mdev_types}
    named = {address for section in host.settings.mdev_types for address in section.device_addresses}
    if named & set(card.addresses):
        return True
    unserved = enabled - {offer.mdev_type for offer in host.offers.values()}
    return not host.offers_on(card) and any(kind.id in unserved for kind in card.vgpu_types)


@on_compute("device-offered-twice")
def offered_twice(host: ComputeHost) -> Iterator[Problem]:
    for card in host.offered_cards:
        pci = {offer.address for offer in host.offers_on(card, AttachmentType.PCI)}
        as_mdevs = host.offers_on(card, AttachmentType.MDEV) and not card.mechanism.makes_pci_devices
        ways = ["whole, through device_spec"] if card.address in pci else []
        if pci & set(card.vfs):
            ways.append("as VFs, through device_spec")
        if as_mdevs:
            ways.append("as mdevs")
        if len(ways) > 1:
            line = typed(host.service, options.DEVICE_SPEC)
            yield Problem(
                card.address,
                f"Nova offers it {listing(ways)}, and handing out one breaks the other.",
                f"Keep one way. In {line.file}, let {line.name} name other cards or single VFs by their addresses, "
                f"then {restart(host.service)}.",
                ERROR
                if any(is_asked_for(host, each) for each in host.offers_on(card, AttachmentType.PCI))
                else WARNING,
                cards=(card.address,),
            )


def is_asked_for(host: ComputeHost, offer: Offer) -> bool:
    """Whether an alias matches this PCI device. Taken to be so where the API's aliases are not known."""
    try:
        host.fleet.configs(Service.API)
    except Unknown:
        return True
    function = host.functions.get(offer.address)
    aliases = (alias for group in host.fleet.aliases.values() for alias in group)
    return function is not None and any(alias_matches(alias, function, offer) for alias in aliases)


@on_compute("device-offered-twice")
def offered_by_another_service(host: ComputeHost) -> Iterator[Problem]:
    for provider in host.cloud.children[host.root.uuid] if host.offered_cards else ():
        suffix = provider.name.rpartition("_")[2]
        if provider_device(provider) or not is_address(suffix) or not provider.inventories:
            continue
        if (card := host.card_at(parse_address(suffix))) and host.offers_on(card):
            yield Problem(
                card.address,
                f"Nova offers it, and so does the provider {provider.name} of another service, such as Cyborg.",
                f"Take the card out of that service and run `openstack resource provider delete {provider.uuid}`, "
                "or take it out of Nova's settings.",
                cards=(card.address,),
            )
