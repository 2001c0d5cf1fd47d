"""How a card hands out vGPUs.

A card's `mechanism` in cards.yml names a file here, which defines a subclass of Mechanism called `Behaviour`.
"""

from __future__ import annotations

import importlib
from typing import TYPE_CHECKING

if TYPE_CHECKING:
    from gpulab.catalogue import VgpuType
    from gpulab.kernel.devices import Card, Function
    from gpulab.kernel.tree import Entries


class Mechanism:
    """A card without vGPUs, and the capacity rules that all the others share."""

    def __init__(self, card: Card) -> None:
        self.card = card

    def is_mdev_parent(self, function: Function) -> bool:
        return False

    def is_vfio_device(self, function: Function) -> bool:
        """Whether a guest can be given this function while the vendor's driver keeps it."""
        return False

    def attributes(self, function: Function) -> Entries:
        """The files that the vendor's driver adds to a function's folder in sysfs."""
        return {}

    def driver_left(self, function: Function) -> None:
        """Forget whatever does not survive an unbind. The kernel removes the mdevs itself."""

    def vgpus(self) -> list[VgpuType]:
        return [mdev.type for mdev in self.card.mdevs]

    def available(self, function: Function, wanted: VgpuType) -> int:
        """How many more fit. The first vGPU fixes the card's framebuffer size, and MIG is off."""
        present = self.vgpus()
        if wanted.mig_profile is not None or any(other.gib != wanted.gib for other in present):
            return 0
        return max(0, wanted.max_instances - len(present))


def for_card(card: Card) -> Mechanism:
    if card.model.mechanism is None:
        return Mechanism(card)
    behaviour: type[Mechanism] = importlib.import_module(f"{__name__}.{card.model.mechanism}").Behaviour
    return behaviour(card)
