"""The single changes that can be made to a card, as values. Nothing here touches the host."""

from __future__ import annotations

from dataclasses import dataclass
from typing import Union

from .._model.layout import Mdev, VendorVgpu
from .._model.mig import MigInstance
from .._model.wording import listing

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
class SetMigMode:
    address: str
    enabled: bool

    def __str__(self) -> str:
        return f"turn {'on' if self.enabled else 'off'} MIG mode for {self.address}"


@dataclass(frozen=True)
class SetMixedSizes:
    address: str
    enabled: bool

    def __str__(self) -> str:
        return f"turn {'on' if self.enabled else 'off'} mixed vGPU sizes for {self.address}"


@dataclass(frozen=True)
class CreateInstances:
    address: str
    profiles: tuple[str, ...]

    def __str__(self) -> str:
        return f"create GPU instances {listing(self.profiles)} on {self.address}"


@dataclass(frozen=True)
class DestroyInstance:
    address: str
    instance: MigInstance

    def __str__(self) -> str:
        return f"destroy GPU instance {self.instance.id} ({self.instance.profile}) of {self.address}"


@dataclass(frozen=True)
class CreateVgpu:
    vgpu: Mdev | VendorVgpu

    def __str__(self) -> str:
        name = f" as {self.vgpu.uuid}" if isinstance(self.vgpu, Mdev) else ""
        return f"create {self.vgpu.type} on {self.vgpu.parent}{name}"


@dataclass(frozen=True)
class RemoveVgpu:
    vgpu: Mdev | VendorVgpu

    def __str__(self) -> str:
        name = f" {self.vgpu.uuid}" if isinstance(self.vgpu, Mdev) else ""
        return f"remove {self.vgpu.type}{name} from {self.vgpu.parent}"


CardChange = Union[Bind, SetVfs, SetMigMode, SetMixedSizes, CreateInstances, DestroyInstance, CreateVgpu, RemoveVgpu]
