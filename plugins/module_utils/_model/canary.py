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
