"""Which file knows the sysfs of each mechanism."""

from __future__ import annotations

from collections.abc import Callable, Sequence
from typing import Protocol

from .._model.hardware import Card, VgpuType
from .._model.mechanism import Mechanism
from . import mdevs, vendor_vfio


class Backend(Protocol):
    def is_parent(self, address: str) -> bool:
        """Whether this function can hold a vGPU of the mechanism."""

    def with_vgpus(self, card: Card, ask_driver: Callable[[], Sequence[VgpuType]]) -> Card:
        """The card with its vGPU types and its vGPUs. Asking the driver for the types is slow."""


BACKENDS: dict[Mechanism, Backend] = {
    Mechanism.PF_MDEV: mdevs,
    Mechanism.SRIOV_MDEV: mdevs,
    Mechanism.VENDOR_VFIO: vendor_vfio,
}
