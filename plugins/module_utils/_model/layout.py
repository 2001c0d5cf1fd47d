"""What a host's cards should look like. It is saved on the host, and keeps assignments and UUIDs stable."""

from __future__ import annotations

import uuid
from dataclasses import dataclass
from enum import Enum
from typing import Optional

LAYOUT_FORMAT = 1

# Fixed for good: guests' domains name the UUIDs that are derived from it.
_MDEV_NAMESPACE = uuid.UUID("5b1e0c1c-6a0b-4d5e-9d52-3f4f0b7a9c11")


def stable_mdev_uuid(hostname: str, parent: str, mdev_type: str, index: int) -> str:
    return str(uuid.uuid5(_MDEV_NAMESPACE, f"{hostname}/{parent}/{mdev_type}/{index}"))


class Use(Enum):
    PASSTHROUGH = "passthrough"  # the card and its other functions on vfio-pci, with no VFs
    VGPU = "vgpu"  # the card on its host driver, with exactly the listed mdevs
    RELEASED = "released"  # emptied of mdevs, taken off vfio-pci, and then forgotten


@dataclass(frozen=True)
class Mdev:
    uuid: str
    type: str
    parent: str


@dataclass(frozen=True)
class CardLayout:
    address: str
    use: Use
    pci_id: Optional[str] = None  # a different card at this address is not touched
    pools: tuple[str, ...] = ()
    sriov: bool = False  # whether its VFs are on
    mdevs: tuple[Mdev, ...] = ()


@dataclass(frozen=True)
class Layout:
    cards: tuple[CardLayout, ...] = ()
    format: int = LAYOUT_FORMAT
