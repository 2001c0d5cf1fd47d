"""Releasing allocations that no server and no migration owns, after a second look."""

from __future__ import annotations

from collections.abc import Callable, Sequence
from dataclasses import dataclass, field

from .._model.cloud import CloudFacts
from .api import Api, ConflictError, Json
from .connection import Cloud
from .nova import read_migrations, read_servers
from .placement import list_providers


@dataclass
class Outcome:
    released: dict[str, Json] = field(default_factory=dict)  # by consumer and provider, the amounts
    kept: dict[str, str] = field(default_factory=dict)  # by consumer, why


def release_orphans(cloud: Cloud, orphans: Sequence[tuple[str, str]], check_mode: bool = False) -> Outcome:
    """Each is a consumer, and the root of a tree in which it is to hold nothing."""
    names: dict[str, dict[str, str]] = {}
    for consumer, root in orphans:
        tree = list_providers(cloud.placement, in_tree=root)
        names.setdefault(consumer, {}).update((provider.uuid, provider.name) for provider in tree)
    # Placement comes first: the generation that is read here voids the write if Nova acts on the consumer later.
    documents = {consumer: cloud.placement.get(f"/allocations/{consumer}") for consumer in names}
    outcome = Outcome(kept=_owned(cloud, list(names)))
    for consumer, document in documents.items():
        held = {uuid: entry["resources"] for uuid, entry in document["allocations"].items()}
        doomed = {names[consumer][uuid]: held.pop(uuid) for uuid in list(held) if uuid in names[consumer]}
        if consumer in outcome.kept or not doomed:
            continue
        try:
            if not check_mode:
                _replace(cloud.placement, consumer, document, held)
            outcome.released[consumer] = doomed
        except ConflictError:
            # The conflict may be with this very write, sent again after its answer was lost.
            if names[consumer].keys() & cloud.placement.get(f"/allocations/{consumer}")["allocations"]:
                outcome.kept[consumer] = "it changed while Nova was asked"
            else:
                outcome.released[consumer] = doomed
    return outcome


def ended_consumers(connect: Callable[[], Cloud], facts: CloudFacts) -> list[str]:
    """Those that had no owner in Nova, and that Placement has lost since: a server or a move that ended meanwhile."""
    if facts.unread.keys() & {"providers", "servers", "migrations"}:
        return []
    owners = {*(server.id for server in facts.servers), *(move.uuid for move in facts.migrations)}
    unowned = {consumer for provider in facts.providers for consumer in provider.consumers} - owners
    if not unowned:
        return []
    placement = connect().placement
    return [consumer for consumer in sorted(unowned) if not placement.get(f"/allocations/{consumer}")["allocations"]]


def _owned(cloud: Cloud, consumers: Sequence[str]) -> dict[str, str]:
    """Those that Nova knows after all. Reading them fails unless every cell answers."""
    owners = {move.uuid: f"it is a migration of {move.server_id}" for move in read_migrations(cloud.nova)}
    # A soft-deleted server is in no listing, and needs its allocation to be restored.
    servers = [consumer for consumer in consumers if cloud.nova.find(f"/servers/{consumer}")]
    servers += [server.id for server in read_servers(cloud)]
    owners.update(dict.fromkeys(servers, "Nova has a server of that id"))
    return {consumer: owners[consumer] for consumer in consumers if consumer in owners}


def _replace(placement: Api, consumer: str, document: Json, held: Json) -> None:
    """Unlike a DELETE, this is refused once the consumer has changed."""
    body = {key: document[key] for key in ("consumer_generation", "project_id", "user_id")}
    allocations = {uuid: {"resources": amounts} for uuid, amounts in held.items()}
    placement.request("PUT", f"/allocations/{consumer}", {**body, "allocations": allocations})
