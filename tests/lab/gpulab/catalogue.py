"""The card models of cards.yml."""

import functools
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import yaml


@dataclass(frozen=True)
class VgpuType:
    number: int
    name: str
    gib: int
    max_instances: int
    mig_profile: int | None = None

    @property
    def id(self) -> str:
        return f"nvidia-{self.number}"

    @property
    def series(self) -> str:
        return self.name.removesuffix("ME")[-1]

    @property
    def description(self) -> str:
        heads, resolution = (1, "4096x2400") if self.series == "C" else (4, "7680x4320")
        return (
            f"num_heads={heads}, frl_config=60, framebuffer={self.gib * 1024}M, "
            f"max_resolution={resolution}, max_instance={self.max_instances}"
        )


@dataclass(frozen=True)
class FunctionModel:
    vendor: int
    device: int
    subsystem_vendor: int
    subsystem_device: int
    class_code: int
    revision: int
    drivers: tuple[str, ...]
    bars_mib: tuple[int, ...]


@dataclass(frozen=True)
class Sriov:
    total: int
    offset: int
    device: int
    stride: int = 1


@dataclass(frozen=True)
class CardModel:
    name: str
    product: str
    functions: tuple[FunctionModel, ...]
    sriov: Sriov | None
    mechanism: str | None
    vgpu_types: tuple[VgpuType, ...]


@functools.cache
def models() -> dict[str, CardModel]:
    entries = yaml.safe_load(Path(__file__).with_name("cards.yml").read_text())
    return {name: _card(name, entry) for name, entry in entries.items()}


def _card(name: str, entry: dict[str, Any]) -> CardModel:
    functions = tuple(_function(function) for function in entry["functions"])
    return CardModel(
        name=name,
        product=entry["product"],
        functions=functions,
        sriov=Sriov(**{"device": functions[0].device} | entry["sriov"]) if "sriov" in entry else None,
        mechanism=entry.get("mechanism"),
        vgpu_types=tuple(VgpuType(number, *row) for number, row in entry.get("vgpu_types", {}).items()),
    )


def _function(entry: dict[str, Any]) -> FunctionModel:
    vendor, device = (int(part, 16) for part in entry["id"].split(":"))
    subsystem_vendor, subsystem_device = (int(part, 16) for part in entry["subsystem"].split(":"))
    return FunctionModel(
        vendor=vendor,
        device=device,
        subsystem_vendor=subsystem_vendor,
        subsystem_device=subsystem_device,
        class_code=entry["class"],
        revision=entry.get("revision", 0xA1),
        drivers=tuple(entry["drivers"]),
        bars_mib=tuple(entry["bars"]),
    )
