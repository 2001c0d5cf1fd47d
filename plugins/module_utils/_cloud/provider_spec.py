"""What is asked of one provider, and how the provider would differ if it were granted."""

from __future__ import annotations

import dataclasses
from collections.abc import Mapping
from dataclasses import dataclass, field

from .._model.cloud import NOVA_PCI_TRAIT, Inventory, Provider
from .._model.errors import GpuError
from .._model.wording import listing
from .api import Json


@dataclass(frozen=True)
class ProviderSpec:
    name: str
    state: str = "present"
    parent: str | None = None
    inventories: dict[str, dict[str, int]] = field(default_factory=dict)  # by class: total, and perhaps reserved
    traits: frozenset[str] = frozenset()
    remove_traits: frozenset[str] = frozenset()

    @classmethod
    def parse(cls, entry: Json) -> ProviderSpec:
        name = entry["name"]
        spec = cls(
            name,
            entry.get("state") or "present",
            entry.get("parent"),
            {key: _parse_inventory(name, key, value) for key, value in (entry.get("inventories") or {}).items()},
            frozenset(entry.get("traits") or ()),
            frozenset(entry.get("remove_traits") or ()),
        )
        if both := spec.traits & spec.remove_traits:
            raise GpuError(f"{name}: {listing(sorted(both))} cannot be in both traits and remove_traits.")
        return spec

    def with_traits(self, provider: Provider) -> Provider:
        return dataclasses.replace(
            provider, traits=tuple(sorted({*provider.traits, *self.traits} - self.remove_traits))
        )

    def with_inventories(self, provider: Provider) -> Provider:
        inventories = dict(provider.inventories)
        for name, fields in self.inventories.items():
            entry = inventories[name] = dataclasses.replace(inventories.get(name, Inventory(0)), **fields)
            if entry.reserved > entry.total:
                raise GpuError(
                    f"{self.name}: {entry.reserved} of {name} would be reserved, but the total is {entry.total}. "
                    "Lower reserved."
                )
        return dataclasses.replace(provider, inventories=inventories)

    def shortfall(self, provider: Provider | None) -> str | None:
        """What Nova has yet to report, in words."""
        expected = {name: fields["total"] for name, fields in self.inventories.items()}
        if provider is None:
            return f"{self.name} does not exist" + (f", expected with {_amounts(expected)}" if expected else "")
        totals = {name: entry.total for name, entry in provider.inventories.items()}
        if expected and totals != expected:
            return f"{self.name} has {_amounts(totals)}, expected {_amounts(expected)}"
        traits = self.with_traits(provider).traits
        if NOVA_PCI_TRAIT in provider.traits and traits != provider.traits:
            return f"{self.name} has the traits {listing(provider.traits)}, expected {listing(traits)} from device_spec"
        return None


def _parse_inventory(provider: str, resource_class: str, value: object) -> dict[str, int]:
    fields = dict(value) if isinstance(value, Mapping) else {"total": value}
    # Through str, since templates give numbers as text and neither True nor 1.5 is a count.
    counts = {key: int(str(count)) for key, count in fields.items() if str(count).isdecimal()}
    if len(counts) != len(fields) or not counts.get("total") or set(counts) - {"total", "reserved"}:
        raise GpuError(
            f"{provider}: the inventory of {resource_class} is {value!r}. "
            "Give a total of at least 1, or a mapping of total and reserved."
        )
    return counts


def _amounts(totals: dict[str, int]) -> str:
    return listing(f"{name}={total}" for name, total in sorted(totals.items())) if totals else "no inventory"
