"""One provider read afresh, and writes that succeed only while that reading holds."""

from __future__ import annotations

import time
from typing import Callable, TypeVar

from .._model.cloud import FENCE_AGGREGATE, Provider, fence_consumer
from .api import Api, ConflictError, Json
from .placement import assemble

T = TypeVar("T")

_CONFLICT_PAUSES = (0, 0.05, 0.1, 0.2, 0.4, 0.8)


class ProviderRecord:
    def __init__(self, placement: Api, listed: Provider) -> None:
        self.placement = placement
        self.path = f"/resource_providers/{listed.uuid}"
        # The generation is read first, so that it vouches for all that is read after it.
        first = placement.get(f"{self.path}/inventories")
        self._generation = first["resource_provider_generation"]
        self.inventories: Json = first["inventories"]
        self.aggregates: list[str] = placement.get(f"{self.path}/aggregates")["aggregates"]
        traits = placement.get(f"{self.path}/traits")["traits"]
        allocations = placement.get(f"{self.path}/allocations")["allocations"]
        self.fence_generation = allocations.get(fence_consumer(listed.uuid), {}).get("consumer_generation")
        self.provider = assemble(listed, self.inventories, traits, allocations, FENCE_AGGREGATE in self.aggregates, {})

    def put(self, part: str, value: object) -> None:
        body = {part: value, "resource_provider_generation": self._generation}
        self._generation = self.placement.request("PUT", f"{self.path}/{part}", body)["resource_provider_generation"]

    def update_inventories(self, changes: dict[str, dict[str, int]]) -> None:
        """Other classes and fields, such as max_unit, are kept."""
        merged = {**self.inventories}
        for name, fields in changes.items():
            merged[name] = {**merged.get(name, {}), **fields}
        if merged != self.inventories:
            self.put("inventories", merged)
            self.inventories = merged

    def reserve_all(self) -> None:
        self.update_inventories({name: {"reserved": entry["total"]} for name, entry in self.inventories.items()})


def edit(placement: Api, listed: Provider, change: Callable[[ProviderRecord], T]) -> T:
    """When another writer gets in between, `change` runs again, checks included, on a new reading."""
    for pause in _CONFLICT_PAUSES:
        try:
            return change(ProviderRecord(placement, listed))
        except ConflictError:
            time.sleep(pause)
    return change(ProviderRecord(placement, listed))
