"""Whether the software of two hosts lets a guest move from one to the other."""

from __future__ import annotations

import re
from dataclasses import dataclass
from functools import cache

from ...module_utils._model.release import Release, series_name
from .._config.moves import Move
from .._fleet.compute_host import ComputeHost
from .._nova import features
from .._nova.names import AttachmentType
from .residents import Demand

# What a live migration needs at both ends: Nova's feature, and the versions of libvirt and QEMU.
_NEEDS = {
    AttachmentType.MDEV: (features.MDEV_LIVE_MIGRATION, "8.6", "8.1"),
    AttachmentType.PCI: (features.PCI_LIVE_MIGRATION, "10.0", "8.2.2"),
}


@dataclass(frozen=True, kw_only=True)
class Versions:
    """None stands for what is not known, and rules nothing out."""

    nova: Release | None = None
    libvirt: str | None = None
    qemu: str | None = None
    driver: str | None = None  # NVIDIA's vGPU host driver


def versions_of(host: ComputeHost) -> Versions:
    libvirt = host.facts.libvirt
    return Versions(
        nova=host.release, libvirt=libvirt.version, qemu=libvirt.qemu_version, driver=host.facts.vgpu_driver
    )


def lacking_for_live(demand: Demand, own: Versions) -> str | None:
    """What a host has that is too old, in words that follow its name."""
    for attachment in {want.attachment for want in demand.wants}:
        feature, libvirt, qemu = _NEEDS[attachment]
        if own.nova and not feature.is_in(own.nova):
            return f"has Nova {own.nova}, and it takes {series_name(feature.since[0])} to {feature.what}"
        for name, found, needed in (("libvirt", own.libvirt, libvirt), ("QEMU", own.qemu, qemu)):
            if _is_older(found, needed):
                return f"has {name} {found}, and it takes {needed} to {feature.what}"
    return None


def obstacle_at_destination(move: Move, demand: Demand, source: Versions, destination: Versions) -> str | None:
    """In words that follow the destination's name."""
    drivers = f"has NVIDIA's driver {destination.driver}, and this host has {source.driver}"
    if move is Move.COLD:
        # No host driver serves a guest driver of a later branch.
        is_behind = demand.has_vgpus and _is_older(_branch(destination.driver), _branch(source.driver))
        return f"{drivers}, of a later branch" if is_behind else None
    if demand.has_vgpus and source.driver != destination.driver:
        return drivers
    if _is_older(destination.qemu, source.qemu):
        return f"has QEMU {destination.qemu}, which is older than this host's {source.qemu}"
    return lacking_for_live(demand, destination)


def _branch(version: str | None) -> str | None:
    return version and version.partition(".")[0]


def _is_older(one: str | None, other: str | None) -> bool:
    return bool(one and other and _numbers(one) < _numbers(other))


@cache
def _numbers(version: str) -> tuple[int, ...]:
    return tuple(map(int, re.findall(r"\d+", version)))
