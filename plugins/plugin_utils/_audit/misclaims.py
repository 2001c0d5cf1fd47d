"""Servers that a move gave other PCI devices than Placement chose for them, by a fault of Nova's own."""

from __future__ import annotations

import contextlib
from collections import Counter

from .._fleet.compute_host import ComputeHost
from .._fleet.fit import gpu_wants
from .._fleet.gpu_request import GpuRequest
from .._fleet.guest import Guest
from .._fleet.scheduling.scheduler import bootable
from .._fleet.unknown import Unknown
from .._nova import bugs
from .._nova.aliases import alias_class, alias_matches
from .._nova.extra_specs import request_groups
from .._nova.names import AttachmentType
from .phrases import migrate

CAUSE = f"The cause is a bug in Nova, and not the host's settings: {bugs.MOVE_CLAIM.effect}."


def is_misclaimed(guest: Guest) -> bool:
    """Whether Placement booked what the aliases ask for, and the domain holds other devices with the same ids."""
    host, server = guest.host, guest.server
    wants = [want for want in gpu_wants(guest) if want.attachment is AttachmentType.PCI]
    held = [gpu for gpu in guest.gpus if gpu.attachment is AttachmentType.PCI]
    if not (wants and host.fleet.pci_in_placement and bugs.MOVE_CLAIM.is_in(host.release)):
        return False
    if len(held) != sum(want.count for want in wants) or not all(_has_ids(host, wants, gpu.device) for gpu in held):
        return False
    # A flavor that also names the class books devices that it never attaches.
    if any(host.fleet.pci_classes & set(each.resources) for each in request_groups(server.flavor.extra_specs).values()):
        return False
    with contextlib.suppress(Unknown):
        if not host.cloud.history.has_moved(server):
            return False
    booked = {key: count for key, count in host.allocations.get(server.id, {}).items() if key[0] is AttachmentType.PCI}
    classes = Counter[str]()
    for key in booked:
        classes.update(host.providers[key].allocations[server.id])
    has_its_classes = all(want.aliases and classes[alias_class(want.aliases[0])] >= want.count for want in wants)
    return has_its_classes and booked != Counter(host.provider_key(AttachmentType.PCI, gpu.device) for gpu in held)


def _has_ids(host: ComputeHost, wants: list[GpuRequest], address: str) -> bool:
    """Whether a claim for these aliases could take the device. It looks at neither class nor traits."""
    function, offer = host.functions.get(address), host.offers.get((AttachmentType.PCI, address))
    if function is None or offer is None:
        return False
    return any(alias_matches(alias, function, offer) for want in wants for alias in want.aliases)


def move_to_its_class(guest: Guest) -> str:
    """Unshelving a server that has moved claims in the same way, so only a host with no wrong choice is safe."""
    host = next((each for each in guest.host.fleet.seen_computes if _is_safe_for(each, guest)), None)
    if host is None:
        return (
            "Shelving it or moving it can give it the wrong device again. It needs another host on which every free "
            "device with these ids has its class. Make such a host, for example by filling the other devices with "
            "temporary servers. Then audit again, and this fix will name the host."
        )
    service_host = host.cloud.hypervisors[host.root.uuid].service_host
    return (
        f"On {host.name}, every free device with these ids has its class. To move it there, "
        f"{migrate(guest.server, service_host)}. That stops the guest. Audit again afterwards."
    )


def _is_safe_for(host: ComputeHost, guest: Guest) -> bool:
    wants = [want for want in gpu_wants(guest) if want.attachment is AttachmentType.PCI]
    if host is guest.host or not host.is_in_placement or host.root.uuid not in host.cloud.hypervisors:
        return False
    try:
        free = [offer for offer in host.offers.values() if offer.address not in host.holders]
    except Unknown:
        return False
    return bool(bootable(host, guest.server.flavor)) and all(
        host.satisfies(want, offer) for want in wants for offer in free if _has_ids(host, [want], offer.address)
    )
