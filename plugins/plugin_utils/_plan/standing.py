"""How a host is offered before the plan is carried out."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property

from ...module_utils._model.cloud import Provider
from ...module_utils._model.hardware import HostFacts
from ...module_utils._model.release import Release
from .._nova.names import Route, provider_device
from .._nova.offers import Offer


@dataclass(frozen=True)
class Standing:
    facts: HostFacts
    release: Release
    offers: Sequence[Offer]
    reports_pci: bool
    providers: Sequence[Provider]  # the children of its root

    def provider(self, route: Route, address: str) -> Provider | None:
        return self._providers_by_device.get((route, address))

    @cached_property
    def _providers_by_device(self) -> dict[tuple[Route, str] | None, Provider]:
        return {provider_device(provider): provider for provider in self.providers}
