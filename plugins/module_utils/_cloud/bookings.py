"""What a server holds in Placement, and correcting that where Nova gave it another device than Placement chose."""

from __future__ import annotations

from collections.abc import Collection, Mapping

from .api import Api, ConflictError

# Amounts by resource class, by the UUID of their provider.
Allocations = Mapping[str, Mapping[str, int]]

_TRIES = 3  # nova-compute may be rewriting the same allocation


def read_allocations(placement: Api, consumer: str) -> Allocations:
    found = placement.get(f"/allocations/{consumer}")["allocations"]
    return {provider: entry["resources"] for provider, entry in found.items()}


def rebook(placement: Api, consumer: str, providers: Collection[str], wanted: Allocations) -> None:
    """Replace what it holds of these providers. Placement refuses if that is reserved, or is another server's."""
    for tries_left in reversed(range(_TRIES)):
        document = placement.get(f"/allocations/{consumer}")
        held = {uuid: entry["resources"] for uuid, entry in document["allocations"].items() if uuid not in providers}
        body = {key: document[key] for key in ("consumer_generation", "project_id", "user_id")}
        allocations = {uuid: {"resources": dict(amounts)} for uuid, amounts in {**held, **wanted}.items()}
        try:
            placement.request("PUT", f"/allocations/{consumer}", {**body, "allocations": allocations})
        except ConflictError:
            if not tries_left:
                raise
        else:
            return
