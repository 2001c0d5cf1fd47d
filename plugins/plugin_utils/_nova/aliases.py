"""[pci] alias, and the flavor extra spec that asks for one."""

from __future__ import annotations

import json
from collections.abc import Iterable
from typing import Any

from .names import pci_class

ALIAS_SPEC = "pci_passthrough:alias"
NUMA_POLICIES = ("legacy", "required", "preferred", "socket")

Alias = dict[str, Any]


def named_aliases(lines: Iterable[str]) -> list[Alias]:
    """The lines that are objects with a name, whether or not Nova accepts the rest of them."""
    aliases = []
    for line in lines:
        try:
            alias = json.loads(line)
            aliases.append({**alias, "name": alias["name"].strip()})
        except (ValueError, TypeError, KeyError, AttributeError):
            continue
    return aliases


def alias_pci_id(alias: Alias) -> str | None:
    return f"{alias['vendor_id']}:{alias['product_id']}".lower() if {"vendor_id", "product_id"} <= set(alias) else None


def alias_class(alias: Alias) -> str:
    """The class that it asks Placement for."""
    return pci_class(*(str(alias.get(key, "")) for key in ("resource_class", "vendor_id", "product_id")))


def alias_requests(value: str) -> list[tuple[str, str]]:
    """The names and counts in the value of ALIAS_SPEC."""
    parts = (request.partition(":") for request in value.split(",") if request.strip())
    return [(name.strip(), count.strip()) for name, _, count in parts]
