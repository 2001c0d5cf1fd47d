"""The ways in which a card can offer vGPUs. Other code asks what a mechanism is like, and not which one it is."""

from __future__ import annotations

from enum import Enum
from typing import NamedTuple


class Mechanism(Enum):
    NONE = "none"  # the card offers none under its present driver
    HIDDEN = "hidden"  # the vGPU driver shows its mechanism only once the VFs are on
    PF_MDEV = "pf-mdev"
    SRIOV_MDEV = "sriov-mdev"
    VENDOR_VFIO = "vendor-vfio"

    @property
    def is_on_pf(self) -> bool:
        """Whether all vGPUs are made on the card itself. Then they are all of one type."""
        return self in _TRAITS and not _TRAITS[self].on_vfs

    @property
    def is_on_vfs(self) -> bool:
        """Whether each vGPU takes one VF."""
        return self in _TRAITS and _TRAITS[self].on_vfs

    @property
    def needs_iommu(self) -> bool:
        """Whether the card is known to need it for its vGPUs."""
        return self.is_on_vfs or self is Mechanism.HIDDEN

    @property
    def makes_mdevs(self) -> bool:
        return self in _TRAITS and _TRAITS[self].mdevs

    @property
    def makes_pci_devices(self) -> bool:
        """Whether a guest gets the VF itself, on which a vGPU type is set."""
        return self in _TRAITS and not _TRAITS[self].mdevs


class _Traits(NamedTuple):
    on_vfs: bool
    mdevs: bool


_TRAITS = {
    Mechanism.PF_MDEV: _Traits(on_vfs=False, mdevs=True),
    Mechanism.SRIOV_MDEV: _Traits(on_vfs=True, mdevs=True),
    Mechanism.VENDOR_VFIO: _Traits(on_vfs=True, mdevs=False),
}
