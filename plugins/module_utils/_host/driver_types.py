"""The vGPU types that a driver offers, as its own vgpuConfig.xml lists them."""

from __future__ import annotations

from collections.abc import Iterator
from pathlib import Path
from xml.etree import ElementTree

from .._model.errors import GpuError
from .._model.hardware import NVIDIA, HostFacts
from .._model.profiles import short_name, without_brand
from .._system import MIB
from . import files

CONFIG_NAME = "vgpuConfig.xml"

_LARGEST = 64 * MIB


def read_types(path: Path) -> dict[tuple[str, str], str]:
    """The name of each type, by the product id of its card and its own id."""
    try:
        root = ElementTree.fromstring(files.read_whole(path, _LARGEST))
        names = {kind.attrib["id"]: kind.attrib["name"] for kind in root.iter("vgpuType")}
        return {
            (f"{int(ids.attrib['deviceId'], 16):04x}", f"nvidia-{number}"): names[number]
            for card in root.iter("pgpu")
            for ids in card.findall("devId")
            for number in (each.attrib["vgpuId"] for each in card.iter("supportedVgpu"))
        }
    except (OSError, LookupError, ValueError, ElementTree.ParseError) as error:
        raise GpuError(f"The driver's {CONFIG_NAME} cannot be read: {error}.") from error


def lost_types(facts: HostFacts, offered: dict[tuple[str, str], str]) -> Iterator[str]:
    """Words for each type that a card has now, and that would be gone or have another name."""
    for card in (card for card in facts.cards if card.vendor_id == NVIDIA):
        saved = facts.saved(card.address)
        names = {kind.id: short_name(kind) for kind in card.vgpu_types}
        for type_id in sorted({vgpu.type for vgpu in (*card.vgpus, *(saved.vgpus if saved else ()))}):
            old, new = names.get(type_id, type_id), offered.get((card.product_id, type_id))
            if new is None:
                yield f"it does not offer {old} on {card.address}"
            elif old not in (type_id, without_brand(new)):
                yield f"it renames {old} on {card.address} to {without_brand(new)}"
