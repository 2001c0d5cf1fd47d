"""The values of a card's plan."""

from __future__ import annotations

from dataclasses import dataclass
from enum import Enum

from ...module_utils._model.hardware import Card, VgpuType
from ...module_utils._model.layout import CardLayout
from .._nova.names import Route
from .._nova.offers import Offer
from .pools import Pool


@dataclass(frozen=True)
class Share:
    """One pool's part of one card."""

    pool: Pool
    card: Card
    route: Route
    resource_class: str
    functions: tuple[str, ...]  # those that Nova is told of
    per_function: int = 1  # more only for mdevs on a PF
    kind: VgpuType | None = None
    pci_id: str | None = None  # on the PCI route, what its alias must say
    device_type: str | None = None

    @property
    def capacity(self) -> int:
        return len(self.functions) * self.per_function

    @property
    def offers(self) -> list[Offer]:
        mdev_type = self.kind.id if self.kind and self.route is Route.MDEV else None
        return [Offer(address, self.route, self.resource_class, mdev_type) for address in self.functions]

    @property
    def totals(self) -> dict[str, int]:
        """The inventory of each of its providers, by the address in that provider's name."""
        if self.route is Route.PCI:
            return {self.card.address: self.capacity}
        return dict.fromkeys(self.functions, self.per_function)


@dataclass(frozen=True)
class Prospect:
    """A pool's part of a card that must be prepared and probed again. Even its route is not known yet."""

    pool: Pool
    kind: VgpuType | None
    capacity: int | None


class Standstill(Enum):
    """Why a living card stays as it is on the host, and takes no new guests."""

    QUARANTINED = "quarantined"
    HELD = "held by guests"


@dataclass(frozen=True)
class CardPlan:
    layout: CardLayout
    shares: tuple[Share, ...] = ()
    prospects: tuple[Prospect, ...] = ()
    trouble: str | None = None  # why it is out of service
    standstill: Standstill | None = None

    @property
    def provisional(self) -> bool:
        return bool(self.prospects)
