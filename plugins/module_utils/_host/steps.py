"""The single changes that can be made to a card, as values. Nothing here touches the host."""

from __future__ import annotations

from dataclasses import dataclass
from typing import Union

from .._model.layout import Mdev

VFIO_PCI = "vfio-pci"


@dataclass(frozen=True)
class Bind:
    address: str
    driver: str | None  # None leaves the choice to the kernel

    def __str__(self) -> str:
        return f"bind {self.address} to {self.driver or 'its host driver'}"


@dataclass(frozen=True)
class SetVfs:
    address: str
    count: int

    def __str__(self) -> str:
        return f"turn on {self.count} VFs of {self.address}" if self.count else f"turn off the VFs of {self.address}"


@dataclass(frozen=True)
class CreateMdev:
    mdev: Mdev

    def __str__(self) -> str:
        return f"create {self.mdev.type} on {self.mdev.parent} as {self.mdev.uuid}"


@dataclass(frozen=True)
class RemoveMdev:
    mdev: Mdev

    def __str__(self) -> str:
        return f"remove {self.mdev.type} {self.mdev.uuid} from {self.mdev.parent}"


Step = Union[Bind, SetVfs, CreateMdev, RemoveMdev]
