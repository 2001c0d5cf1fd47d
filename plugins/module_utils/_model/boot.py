"""How a host boots, and what its last boot restored."""

from __future__ import annotations

from dataclasses import dataclass
from typing import Optional

UNIT = "gpufleet-restore.service"


@dataclass(frozen=True)
class RestoreFailure:
    address: str
    reason: str


@dataclass(frozen=True)
class BootUnit:
    enabled: bool = False
    code: Optional[str] = None  # the SHA-256 of the archive that it runs
    outdated: bool = False  # whether the other files differ from what the saved layout needs
    failures: tuple[RestoreFailure, ...] = ()  # in this boot
