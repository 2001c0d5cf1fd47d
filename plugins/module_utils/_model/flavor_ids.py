"""Knowing the flavors that a run made, by a mark in their ids."""

from __future__ import annotations

import uuid

from .cloud import Flavor

# Fixed for good: it is how a later run knows what a killed one left.
_MARK = "677075666c74"


def marked_flavor_id() -> str:
    """A new random id for a flavor that is about to get extra specs."""
    return f"{str(uuid.uuid4())[: -len(_MARK)]}{_MARK}"


def is_marked(flavor: Flavor) -> bool:
    """A run makes a flavor only once its alias is in place, so no server of it is older than that alias."""
    return (flavor.id or "").endswith(_MARK)


def is_unfinished(flavor: Flavor) -> bool:
    """Nova creates a flavor and sets its extra specs in two requests, and a run can be killed between them."""
    return is_marked(flavor) and not flavor.extra_specs
