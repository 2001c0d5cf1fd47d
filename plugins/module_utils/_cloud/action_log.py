"""Nova's record of the actions on a server. A server that has been deleted has none."""

from __future__ import annotations

from .api import Api, Json


def list_actions(nova: Api, server_id: str, *, since: str | None = None) -> list[Json]:
    """The newest comes first."""
    query = f"?changes-since={since}" if since else ""
    found = nova.find(f"/servers/{server_id}/os-instance-actions{query}") or {}
    return list(found.get("instanceActions", ()))


def list_events(nova: Api, server_id: str, action: Json) -> list[Json]:
    found = nova.find(f"/servers/{server_id}/os-instance-actions/{action['request_id']}") or {}
    return list(found.get("instanceAction", {}).get("events", ()))
