"""A short-lived server that proves one flavor on one host."""

from __future__ import annotations

from dataclasses import dataclass
from typing import Optional

from .cloud import Server
from .guest import GuestView

# Fixed for good: it is how a later run knows what a killed one left.
CANARY_MARK = "gpufleet-canary"


@dataclass(frozen=True)
class Canary:
    flavor: str  # its id
    hypervisor: str
    server: Optional[Server] = None  # None if Nova refused the request
    fault: Optional[str] = None  # why it did not become ACTIVE
    view: Optional[GuestView] = None  # from its console log, once it is ACTIVE
    zone: Optional[str] = None  # of its hypervisor, without which Nova would look in its default zone

    @property
    def as_argument(self) -> dict[str, str | None]:
        """For the module gpu_canary."""
        return {"flavor": self.flavor, "hypervisor": self.hypervisor, "zone": self.zone}
