"""The rule for faults of Nova's own that a host's release and settings meet."""

from __future__ import annotations

from collections.abc import Callable, Iterator

from ..._fleet.capacity.flavors import by_gpus
from ..._fleet.compute_host import ComputeHost
from ..._fleet.unknown import Unknown
from ..._nova import bugs
from ..._nova.aliases import aliases_by_name
from ..._nova.names import AttachmentType
from ..findings import Problem
from ..register import on_compute


def _offers_pci(host: ComputeHost) -> bool:
    return any(attachment is AttachmentType.PCI for attachment, _ in host.offers)


def _serves_several_aliases(host: ComputeHost) -> bool:
    return _offers_pci(host) and len(aliases_by_name(host.settings.aliases).keys() & host.fleet.gpu_aliases.keys()) > 1


def _schedules_vfs_in_placement(host: ComputeHost) -> bool:
    vfs = {vf for card in host.facts.cards for vf in card.vfs}
    return host.fleet.pci_in_placement and any((AttachmentType.PCI, vf) in host.offers for vf in vfs)


def _has_withdrawn_a_held_device(host: ComputeHost) -> bool:
    return host.settings.report_in_placement and any(
        gpu.attachment is AttachmentType.PCI and gpu.card and not gpu.offer
        for guest in host.guests
        for gpu in guest.gpus
    )


def _serves_several_mdevs(host: ComputeHost) -> bool:
    fleet = host.fleet
    return bool(host.settings.mdev_types) and any(
        sum(want.attachment is AttachmentType.MDEV for want in fleet.wants(flavor)) > 1
        and by_gpus(host, flavor, when_empty=True)
        for flavor in fleet.gpu_flavors
    )


def _has_long_mdev_names(host: ComputeHost) -> bool:
    if not any(attachment is AttachmentType.MDEV for attachment, _ in host.offers):
        return False
    if not (version := host.facts.libvirt.version):
        raise Unknown("libvirt's version is not known.")
    return bugs.has_long_mdev_names(version)


# Those that need more than the host's settings come last, so that the others are reported whatever is unknown.
_CONDITIONS: dict[bugs.Bug, Callable[[ComputeHost], bool]] = {
    bugs.FIRST_TYPE_ONLY: lambda host: len(host.settings.mdev_types) > 1,
    bugs.RESCHEDULE: _offers_pci,
    bugs.RESIZE_ALIAS: _serves_several_aliases,
    bugs.EXTRA_VFS: _schedules_vfs_in_placement,
    bugs.WITHDRAWN_IN_USE: _has_withdrawn_a_held_device,
    bugs.SEVERAL_PARENTS: _serves_several_mdevs,
    bugs.MDEV_NAMES: _has_long_mdev_names,
}


@on_compute("nova-known-bug")
def known_bug(host: ComputeHost) -> Iterator[Problem]:
    host.require_release()
    for bug, is_met in _CONDITIONS.items():
        if bug.is_in(host.release) and is_met(host):
            yield Problem(
                str(bug.number),
                f"Nova {host.release} may be affected: {bug.effect}.",
                f"Upgrade to Nova {bug.first_fix(host.release)} or later, unless your distribution has the fix for "
                f"https://bugs.launchpad.net/nova/+bug/{bug.number}.",
            )
