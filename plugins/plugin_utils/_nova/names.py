"""How Nova names classes, traits and providers in Placement."""

from __future__ import annotations

import re
from enum import Enum

from ...module_utils._model.address import is_address, parse_address
from ...module_utils._model.cloud import NOVA_PCI_TRAIT, Provider

VGPU = "VGPU"
STANDARD_GPU_CLASSES = (VGPU, "PGPU")
LONGEST_NAME = 255

_OTHER_DEVICE_CLASSES = ("PCI_DEVICE", "SRIOV_NET_VF", "FPGA")
_STANDARD_TRAIT = r"(COMPUTE|HW|MISC|OWNER|STORAGE)_[A-Z0-9_]+"


class AttachmentType(Enum):
    """Nova's two separate ways of giving a guest a device."""

    PCI = "PCI"
    MDEV = "mdev"


def is_custom(name: str) -> bool:
    return len(name) <= LONGEST_NAME and re.fullmatch(r"CUSTOM_[A-Z0-9_]+", name) is not None


def custom_name(text: str) -> str:
    return "CUSTOM_" + re.sub(r"[^0-9A-Za-z]+", "_", text).upper()


def pci_class(requested: str | None, vendor_id: str, product_id: str) -> str:
    """The class of a device_spec or an alias."""
    name = (requested or f"CUSTOM_PCI_{vendor_id}_{product_id}").upper()
    kept = name in (*STANDARD_GPU_CLASSES, *_OTHER_DEVICE_CLASSES) or name.startswith("CUSTOM_")
    return name if kept else custom_name(name)


def pci_traits(typed: object) -> set[str]:
    """Nova trims no trait, makes one of a stray comma, and knows standard ones in capitals only."""
    names = str(typed).split(",") if typed else []
    return {name.upper() if _is_kept_trait(name) else custom_name(name) for name in names}


def _is_kept_trait(name: str) -> bool:
    return name.upper().startswith("CUSTOM_") or re.fullmatch(_STANDARD_TRAIT, name) is not None


def provider_name(root: str, attachment: AttachmentType, address: str) -> str:
    """As PCI devices, VFs are pooled under the address of their PF."""
    return (
        f"{root}_{address.upper()}"
        if attachment is AttachmentType.PCI
        else f"{root}_pci_{re.sub('[:.]', '_', address)}"
    )


def provider_device(provider: Provider) -> tuple[AttachmentType, str] | None:
    """The attachment type and address that a provider of Nova's stands for. Cyborg's providers lack Nova's trait."""
    if mdev := re.search(r"_pci_([0-9a-f]{4,})_([0-9a-f]{2})_([0-9a-f]{2})_([0-7])$", provider.name):
        return AttachmentType.MDEV, "{}:{}:{}.{}".format(*mdev.groups())
    suffix = provider.name.rpartition("_")[2]
    return (
        (AttachmentType.PCI, parse_address(suffix))
        if NOVA_PCI_TRAIT in provider.traits and is_address(suffix)
        else None
    )
