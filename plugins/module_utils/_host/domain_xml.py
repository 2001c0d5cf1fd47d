"""The devices that a domain's XML names. It is the only record of who owns an mdev."""

from __future__ import annotations

import re
from collections import defaultdict
from pathlib import Path
from xml.etree import ElementTree

from .._model.address import format_address, parse_address
from .._model.errors import GpuError
from .._model.hardware import Domain
from .._system import MIB

MOST_XML = 64 * MIB


def parse_domains(documents: str) -> tuple[Domain, ...]:
    if len(documents) > MOST_XML:
        raise GpuError(f"the XML of its domains is larger than {MOST_XML // MIB} MiB")
    definitions = defaultdict(list)
    try:
        for element in ElementTree.fromstring(f"<domains>{documents}</domains>"):
            definitions[element.findtext("uuid", "")].append(element)
        return tuple(sorted((_domain(*entry) for entry in definitions.items()), key=lambda domain: domain.name))
    except (ElementTree.ParseError, ValueError) as error:
        raise GpuError(f"libvirt's answer is no domain XML: {error!s:.200}") from error


def _domain(uuid: str, definitions: list[ElementTree.Element]) -> Domain:
    devices = dict.fromkeys(device for definition in definitions for device in _devices(definition))
    return Domain(
        name=definitions[0].findtext("name", ""),
        uuid=uuid,
        running=any(definition.get("id", "-1") != "-1" for definition in definitions),
        server_name=definitions[0].findtext("metadata/{*}instance/{*}name"),
        pci_devices=tuple(device for device in devices if ":" in device),
        mdevs=tuple(device for device in devices if ":" not in device),
    )


def _devices(definition: ElementTree.Element) -> list[str]:
    sources = [
        *definition.iterfind("devices/hostdev[@type='pci']/source/address"),
        *definition.iterfind("devices/hostdev[@type='mdev']/source/address"),
        *definition.iterfind("devices/interface[@type='hostdev']/source/address[@type='pci']"),
    ]
    arguments = [argument.get("value", "") for argument in definition.iterfind("{*}commandline/{*}arg")]
    return [*map(_source_device, sources), *filter(None, map(_argument_device, arguments))]


def _source_device(source: ElementTree.Element) -> str:
    fields = (int(source.get(field, "0"), 16) for field in ("domain", "bus", "slot", "function"))
    return source.get("uuid", "").lower() or parse_address(format_address(*fields))


def _argument_device(argument: str) -> str | None:
    """A device that is given to QEMU behind libvirt's back, as `vfio-pci,host=…` or the same in JSON."""
    named = re.search(r'\b(?:host|sysfsdev)"?\s*[=:]\s*"?([^,"\s]+)', argument) if "vfio-pci" in argument else None
    if not named:
        return None
    device = Path(named[1]).name.lower()
    return parse_address(device) if ":" in device else device
