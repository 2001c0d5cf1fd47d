"""How a host is offered before the plan is carried out."""

from __future__ import annotations

from collections import defaultdict
from collections.abc import Collection, Mapping, Sequence
from dataclasses import dataclass, field
from functools import cached_property

from ....module_utils._model.cloud import NOVA_PCI_TRAIT, Provider
from ....module_utils._model.hardware import HostFacts
from ....module_utils._model.release import Release
from ..._fleet.servers import Servers
from ..._nova.names import AttachmentType, provider_device
from ..._nova.offers import Offer


@dataclass(frozen=True)
class CurrentState:
    facts: HostFacts
    release: Release
    offers: Sequence[Offer]
    reports_pci: bool
    providers: Sequence[Provider]  # the children of its root
    max_instances: Mapping[str, int | None] = field(default_factory=dict)  # by mdev type
    cleaned: Collection[Provider] = ()  # of the one_time_use cards that this run releases
    servers: Servers = field(default_factory=Servers)
    pci_in_placement: bool | None = None  # on the controllers; None where none could be read

    @property
    def schedules_pci(self) -> bool:
        """Whether the scheduler asks Placement for this host's PCI devices."""
        return self.reports_pci and self.pci_in_placement is not False

    def can_fence(self, provider: Provider) -> bool:
        """A scheduler that does not ask Placement for PCI devices picks a fenced one, and that boot ends in ERROR."""
        return NOVA_PCI_TRAIT not in provider.traits or self.pci_in_placement is not False

    def provider(self, attachment: AttachmentType, address: str) -> Provider | None:
        return self._providers_by_device.get((attachment, address))

    def offers_at(self, address: str) -> Sequence[Offer]:
        return self._offers_by_address.get(address, ())

    def is_one_time_use(self, address: str) -> bool:
        return any(offer.flag("one_time_use") for offer in self.offers_at(address))

    def awaiting_cleaning(self, address: str) -> Provider | None:
        """The provider of a one_time_use card that a guest has had."""
        provider = self.provider(AttachmentType.PCI, address)
        is_spent = provider and not (provider.is_open or provider.fenced or provider.consumers)
        return provider if is_spent and self.is_one_time_use(address) and provider not in self.cleaned else None

    @cached_property
    def _offers_by_address(self) -> dict[str, list[Offer]]:
        found = defaultdict(list)
        for offer in self.offers:
            found[offer.address].append(offer)
        return found

    @cached_property
    def _providers_by_device(self) -> dict[tuple[AttachmentType, str] | None, Provider]:
        return {provider_device(provider): provider for provider in self.providers}
