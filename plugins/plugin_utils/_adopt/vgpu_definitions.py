"""The vgpu_definitions of the role stackhpc.linux.vgpu, which makes mdevs and leaves Nova's settings to others."""

from __future__ import annotations

import re
from collections import Counter
from collections.abc import Mapping

from ...module_utils._model.address import parse_address
from ...module_utils._model.bounds import check_bounds
from ...module_utils._model.errors import GpuError
from ...module_utils._model.hardware import Card, HostFacts
from .._fleet.compute_host import ComputeHost
from .._nova.names import VGPU, AttachmentType
from .claims import Claim, vgpu_type

Definitions = dict[str, Counter[str]]  # by card: how many of each mdev type

_UNIT = re.compile(r"/nvidia-(sriov-[0-9a-fA-F:.]+|mdev@[^/]+|mig-manager)\.service$")


def parse_definitions(typed: object) -> Definitions:
    try:
        check_bounds(typed)
    except ValueError as error:
        raise GpuError(f"vgpu_definitions {error}. Look for a YAML anchor that repeats too much.") from None
    definitions: Definitions = {}
    for entry in _mappings(typed, "vgpu_definitions", "pci_address"):
        address = parse_address(str(entry["pci_address"]))
        functions = _mappings(entry.get("virtual_functions"), f"The virtual_functions of {address}", "mdev_type")
        definitions.setdefault(address, Counter()).update(str(each["mdev_type"]).strip().lower() for each in functions)
    return definitions


def _mappings(typed: object, what: str, key: str) -> list[Mapping[str, object]]:
    entries = typed or []
    if not isinstance(entries, (list, tuple)) or not all(isinstance(e, Mapping) and e.get(key) for e in entries):
        raise GpuError(f"{what} must be a list of mappings, each with {key}.")
    return list(entries)


def overrule_nova(host: ComputeHost, card: Card, defined: Counter[str]) -> bool:
    """Definitions can be out of date, so they count only for a card of which Nova offers less than they made."""
    offered = {offer.mdev_type for offer in host.offers_on(card)}
    return not offered or (offered < set(defined) and Counter(mdev.type for mdev in card.mdevs) == defined)


def defined_claims(host: ComputeHost, card: Card, defined: Counter[str]) -> list[Claim]:
    if not defined:
        raise GpuError(
            "vgpu_definitions gives it no virtual_functions, and Nova can offer a MIG instance only as a vGPU."
        )
    claims = []
    for type_id, count in defined.items():
        kind, profile = vgpu_type(host, card, type_id)
        claims.append(Claim(host, card, AttachmentType.MDEV, profile, count, _class_of(host, kind.id), kind))
    return claims


def _class_of(host: ComputeHost, type_id: str) -> str | None:
    """The type's class on this host, or else on another, whose flavors should then reach this one too."""
    sections = (section for each in (host, *host.fleet.seen_computes) for section in each.settings.mdev_types)
    return next((section.mdev_class or VGPU for section in sections if section.type == type_id), None)


def role_units(facts: HostFacts) -> list[str]:
    """The role's units that run at boot."""
    files = [task.file for task in facts.persistence.tasks] if facts.persistence else []
    return sorted({file.rpartition("/")[2] for file in files if _UNIT.search(file)})
