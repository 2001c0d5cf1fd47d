"""What Placement and Nova remember of the past."""

from __future__ import annotations

from dataclasses import dataclass
from enum import Enum


class EventKind(Enum):
    CLASS_CREATED = "class-created"
    SERVER_RESIZED = "server-resized"
    SERVER_MOVED = "server-moved"  # by a cold migration or an evacuation


@dataclass(frozen=True)
class Event:
    kind: EventKind
    subject: str  # a class's name or a server's id
    time: str  # as in 2026-01-01T00:00:00Z, so that the text sorts by time
