"""Knowing a flavor that a run began to make. Nova creates a flavor and sets its extra specs in two requests."""

from __future__ import annotations

import uuid

from .cloud import Flavor

# Fixed for good: it is how a later run knows what a killed one left.
_MARK = "677075666c74"


def marked_flavor_id() -> str:
    """A new random id for a flavor that is about to get extra specs."""
    return f"{str(uuid.uuid4())[: -len(_MARK)]}{_MARK}"


def is_unfinished(flavor: Flavor) -> bool:
    return not flavor.extra_specs and (flavor.id or "").endswith(_MARK)
