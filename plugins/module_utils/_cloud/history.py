"""When classes were created and servers moved. The dates hint at the PCI requests that Nova never shows."""

from __future__ import annotations

from collections.abc import Iterator

from .._model.history import Event, EventKind
from .api import Api, in_parallel
from .connection import Cloud
from .nova import list_migrations

_MOVES = {"resize": EventKind.SERVER_RESIZED, "migration": EventKind.SERVER_MOVED, "evacuation": EventKind.SERVER_MOVED}
_SUCCEEDED = ("confirmed", "done", "completed")


def read_history(cloud: Cloud) -> Iterator[Event]:
    yield from _latest_moves(cloud.nova)
    yield from _class_creations(cloud.placement)


def _latest_moves(nova: Api) -> Iterator[Event]:
    latest: dict[tuple[EventKind, str], str] = {}
    for row in list_migrations(nova):
        if row["status"] in _SUCCEEDED and row.get("migration_type") in _MOVES and row.get("created_at"):
            key = _MOVES[row["migration_type"]], row["instance_uuid"]
            latest[key] = max(latest.get(key, ""), f"{row['created_at'].partition('.')[0]}Z")
    return (Event(kind, server_id, time) for (kind, server_id), time in latest.items())


def _class_creations(placement: Api) -> Iterator[Event]:
    rows = placement.get("/resource_classes")["resource_classes"]
    names = sorted(row["name"] for row in rows if row["name"].startswith("CUSTOM_"))
    # Placement never updates a class, so the time of its last change is that of its creation.
    for name, time in zip(names, in_parallel(lambda each: placement.modified(f"/resource_classes/{each}"), names)):
        if time:
            yield Event(EventKind.CLASS_CREATED, name, f"{time:%Y-%m-%dT%H:%M:%SZ}")
