"""The state of cards, their PCI functions and their mediated devices."""

from __future__ import annotations

import errno
import os
from dataclasses import dataclass, field

from gpulab.address import Address
from gpulab.catalogue import CardModel, FunctionModel, VgpuType
from gpulab.kernel import mechanisms


def refusal(name: str) -> OSError:
    """The error with which the kernel fails a write, such as EBUSY."""
    number = getattr(errno, name)
    return OSError(number, os.strerror(number))


@dataclass(eq=False)
class Card:
    model: CardModel
    numa_node: int
    bridge: Function | None
    dead: bool = False
    functions: list[Function] = field(default_factory=list)
    vfs: list[Function] = field(default_factory=list)
    mechanism: mechanisms.Mechanism = field(init=False)

    def __post_init__(self) -> None:
        self.mechanism = mechanisms.for_card(self)

    @property
    def pf(self) -> Function:
        return self.functions[0]

    @property
    def mdevs(self) -> list[Mdev]:
        return [mdev for function in (self.pf, *self.vfs) for mdev in function.mdevs]


@dataclass(eq=False)
class Function:
    card: Card = field(repr=False)
    address: Address
    model: FunctionModel
    group: int | None
    is_vf: bool = False
    driver: str | None = None
    override: str | None = None
    mdevs: list[Mdev] = field(default_factory=list)

    @property
    def name(self) -> str:
        return str(self.address)

    @property
    def path(self) -> str:
        above = self.card.bridge.path if self.card.bridge else f"/sys/devices/pci{self.address.domain:04x}:00"
        return f"{above}/{self.name}"

    @property
    def is_bridge(self) -> bool:
        return self.model.class_code >> 8 == 0x0604

    @property
    def mdev_types(self) -> tuple[VgpuType, ...]:
        return self.card.model.vgpu_types if self.card.mechanism.is_mdev_parent(self) else ()

    @property
    def is_vfio_device(self) -> bool:
        return self.driver == "vfio-pci" or self.card.mechanism.is_vfio_device(self)


@dataclass(eq=False)
class Mdev:
    name: str
    type: VgpuType
    parent: Function = field(repr=False)
    group: int

    @property
    def path(self) -> str:
        return f"{self.parent.path}/{self.name}"
