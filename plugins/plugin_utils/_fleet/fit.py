"""Whether the GPUs that a domain holds are of the kinds that its flavor asks for.

Settings can change after a boot, so this is more lenient than scheduling: only what is known to differ counts.
"""

from __future__ import annotations

import re
from collections.abc import Iterable

from ...module_utils._model.cloud import Provider
from ...module_utils._model.hardware import Card, VgpuType
from .._nova.aliases import Alias, alias_matches, alias_pci_id, alias_selects
from .._nova.device_spec import device_type
from .._nova.extra_specs import Group, request_groups
from .._nova.names import AttachmentType
from .._nova.offers import Offer
from .gpu_request import GpuRequest
from .guest import Guest, HeldGpu


def gpu_wants(guest: Guest) -> list[GpuRequest]:
    """Less the aliases that the domain shows to be for other devices, such as a card's audio function."""
    host = guest.host
    others = {
        host.functions[address].pci_id
        for address in guest.domain.pci_devices
        if address in host.functions and not host.card_at(address)
    }
    return [want for want in guest.wants if not any(alias_pci_id(alias) in others for alias in want.aliases)]


def misfits(guest: Guest) -> list[HeldGpu]:
    """The GPUs that fit no request, while a request is left open. One that is merely too many is not among them."""
    gpus = guest.gpus
    slots = [want for want in gpu_wants(guest) for _ in range(min(want.count, len(gpus)))]
    taken: dict[int, HeldGpu] = {}

    def seat(gpu: HeldGpu, tried: set[int]) -> bool:
        """Requests can overlap, so a GPU that fits several moves over for one that fits fewer."""
        for slot, want in enumerate(slots):
            if slot not in tried and _fits(guest, want, gpu):
                tried.add(slot)
                if slot not in taken or seat(taken[slot], tried):
                    taken[slot] = gpu
                    return True
        return False

    unseated = [gpu for gpu in gpus if not seat(gpu, set())]
    return unseated if len(taken) < len(slots) else []


def _fits(guest: Guest, want: GpuRequest, gpu: HeldGpu) -> bool:
    if want.attachment is not gpu.attachment:
        return False
    if gpu.card is None or gpu.address not in guest.host.functions:
        return True  # it is gone, which other rules report
    if gpu.vgpu_type and names_another_profile(want, gpu.card, gpu.vgpu_type):
        return False
    if want.attachment is AttachmentType.MDEV:
        return _has_configured_type(guest, gpu) and _has_class(guest, want, gpu) and _has_traits(guest, want, gpu)
    return not want.aliases or any(_fits_alias(guest, alias, gpu) for alias in want.aliases)


def _fits_alias(guest: Guest, alias: Alias, gpu: HeldGpu) -> bool:
    hardware = {key: value for key, value in alias.items() if key != "live_migratable"}
    functions, untagged = guest.host.functions, Offer(gpu.device, AttachmentType.PCI, "")
    offered = (
        functions[at] for attachment, at in guest.host.offers if attachment is AttachmentType.PCI and at in functions
    )
    # A device_type that picks no offered device is a fault of the alias, and none of the guest.
    if not any(alias_matches(hardware, function, untagged) for function in offered):
        hardware["device_type"] = device_type(functions[gpu.device])
    if not alias_matches(hardware, functions[gpu.device], untagged):
        return False
    if gpu.offer is None or guest.host.fleet.is_of_former_pool(alias):
        return True
    return alias_selects(alias, gpu.offer, in_placement=False)


def names_another_profile(want: GpuRequest, card: Card, vgpu_type: VgpuType, traits: Iterable[str] = ()) -> bool:
    """Nova does not know a VF's type, so a name such as CUSTOM_ADA_24Q is the only record of what was meant."""
    names = " ".join([want.name, *traits, *(str(alias.get("resource_class", "")) for alias in want.aliases)])
    named = set(re.findall(r"(?<![A-Z0-9])\d+[CQ](?:ME)?(?![A-Z0-9])", names.upper()))
    return _size_and_series(vgpu_type) not in named and any(_size_and_series(kind) in named for kind in card.vgpu_types)


def _size_and_series(kind: VgpuType) -> str:
    return kind.name.rpartition("-")[2].upper()


def _has_configured_type(guest: Guest, gpu: HeldGpu) -> bool:
    """The section that lists the parent says what was meant, even on a release that ignores it."""
    listed = [each.type for each in guest.host.settings.mdev_types if gpu.address in each.device_addresses]
    meant = listed or ([gpu.offer.mdev_type] if gpu.offer and gpu.offer.mdev_type else [])
    return not meant or gpu.vgpu_type is None or gpu.vgpu_type.id in meant


def _has_class(guest: Guest, want: GpuRequest, gpu: HeldGpu) -> bool:
    provider = _provider(guest, gpu)
    classes = [*(provider.inventories if provider else ()), *([gpu.offer.resource_class] if gpu.offer else ())]
    return not classes or want.name in classes


def _has_traits(guest: Guest, want: GpuRequest, gpu: HeldGpu) -> bool:
    """Only traits that tell GPUs apart count: one that the host has lost since says nothing of the profile."""
    if not (provider := _provider(guest, gpu)):
        return True
    if want.forbidden.intersection(provider.traits):
        return False
    # A trait without a suffix may come from any provider that serves the server.
    unnumbered = request_groups(guest.server.flavor.extra_specs).get("", Group()).required
    serving = [guest.host.root, *filter(None, (_provider(guest, held) for held in guest.gpus))]
    shared = unnumbered.intersection(trait for each in serving for trait in each.traits)
    lacking = want.required.difference(provider.traits, shared)
    return not lacking or lacking.isdisjoint(guest.host.cloud.device_traits)


def _provider(guest: Guest, gpu: HeldGpu) -> Provider | None:
    return guest.host.providers.get(guest.host.provider_key(gpu.attachment, gpu.address)) if gpu.address else None
