"""[pci] alias, and the flavor extra spec that asks for one."""

from __future__ import annotations

from collections.abc import Iterable
from typing import Any

from ...module_utils._model.bounds import load_json
from ...module_utils._model.hardware import Function
from .device_spec import as_boolean, device_type
from .names import pci_class, pci_traits
from .offers import Offer

ALIAS_SPEC = "pci_passthrough:alias"
NUMA_POLICIES = ("legacy", "required", "preferred", "socket")

Alias = dict[str, Any]


def named_aliases(lines: Iterable[str]) -> list[Alias]:
    """The lines that are objects with a name, whether or not Nova accepts the rest of them."""
    aliases = []
    for line in lines:
        try:
            alias = load_json(line)
            aliases.append({**alias, "name": alias["name"].strip()})
        except (ValueError, TypeError, KeyError, AttributeError):
            continue
    return aliases


def aliases_by_name(lines: Iterable[str]) -> dict[str, tuple[Alias, ...]]:
    """A name that is repeated means "either"."""
    found: dict[str, tuple[Alias, ...]] = {}
    for alias in named_aliases(lines):
        found[alias["name"]] = (*found.get(alias["name"], ()), alias)
    return found


def alias_pci_id(alias: Alias) -> str | None:
    return f"{alias['vendor_id']}:{alias['product_id']}".lower() if {"vendor_id", "product_id"} <= set(alias) else None


def alias_class(alias: Alias) -> str:
    """The class that it asks Placement for."""
    return pci_class(*(str(alias.get(key, "")) for key in ("resource_class", "vendor_id", "product_id")))


def alias_requests(value: str) -> list[tuple[str, str]]:
    """The names and counts in the value of ALIAS_SPEC."""
    parts = (request.partition(":") for request in value.split(",") if request.strip())
    return [(name.strip(), count.strip()) for name, _, count in parts]


def alias_matches(alias: Alias, function: Function, offer: Offer) -> bool:
    """As the PCI tracker matches, which knows nothing of classes and traits."""
    kind = device_type(function)
    if alias.get("device_type", None if kind == "type-PF" else kind) != kind:
        return False
    if "live_migratable" in alias and as_boolean(alias["live_migratable"]) != offer.flag("live_migratable"):
        return False
    ids = {"vendor_id": function.vendor_id, "product_id": function.product_id}
    # The schema allows a capability_type, but no device has one to match it.
    return "capability_type" not in alias and all(str(alias.get(key, own)).lower() == own for key, own in ids.items())


def alias_selects(alias: Alias, offer: Offer, in_placement: bool) -> bool:
    """Whether the offer has the alias's class and traits. Only Placement asks for a class that the alias leaves out."""
    if (in_placement or alias.get("resource_class")) and alias_class(alias) != offer.resource_class:
        return False
    return pci_traits(alias.get("traits")) <= pci_traits(offer.spec.tags.get("traits") if offer.spec else None)
