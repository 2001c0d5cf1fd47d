"""What a repair does, as the arguments of the modules that do it."""

from __future__ import annotations

from dataclasses import dataclass, field
from typing import Any

from .._audit.findings import Finding

Entry = dict[str, Any]


@dataclass
class HostOrders:
    """In the order in which they are carried out."""

    pause: Entry | None = None  # the compute service, which takes no new server while providers are deleted
    retire: list[Entry] = field(default_factory=list)  # providers
    fence: list[Entry] = field(default_factory=list)  # providers
    remove: list[Entry] = field(default_factory=list)  # mdevs
    unfence: list[Entry] = field(default_factory=list)  # providers; only a temporary fence is lifted
    create: list[Entry] = field(default_factory=list)  # mdevs
    release: list[Entry] = field(default_factory=list)  # consumers, each with the root of this host's providers


@dataclass
class Repair:
    """The answer to one finding. With steps and obstacles both, it is repaired in part."""

    finding: Finding
    steps: list[str] = field(default_factory=list)
    obstacles: list[str] = field(default_factory=list)

    @property
    def is_whole(self) -> bool:
        return bool(self.steps) and not self.obstacles
