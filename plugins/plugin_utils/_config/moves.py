"""What a drain may do to a running guest."""

from __future__ import annotations

from enum import Enum


class Move(Enum):
    LIVE = "live"
    COLD = "cold"
    STOP = "stop"


DEFAULT_MOVES = (Move.LIVE,)
