"""What Nova remembers of a server's latest action, and of how it was asked for."""

from __future__ import annotations

import contextlib
from dataclasses import replace

from .._model.errors import GpuError
from .._model.inquiry import Failure, ServerRecord
from .action_log import list_actions, list_events
from .api import Api, Json
from .nova import to_server

_PINNED_ZONE = (2, 96)
# These neither need a GPU nor mend a failure, so the action before them is the one that counts.
_BYSTANDERS = ("lock", "unlock", "attach_volume", "detach_volume", "attach_interface", "detach_interface")
_LONGEST_MESSAGE = 400


def read_record(nova: Api, row: Json, project_names: dict[str, str]) -> ServerRecord:
    return ServerRecord(
        server=to_server(row, project_names),
        failure=_failure(nova, row),
        image_id=(row.get("image") or {}).get("id"),
        zone=_requested_zone(nova, row),
    )


def _failure(nova: Api, row: Json) -> Failure | None:
    fault = _one_line((row.get("fault") or {}).get("message"))
    actions = [each for each in list_actions(nova, row["id"]) if each["action"] not in _BYSTANDERS]
    if not actions:
        return Failure("create", fault) if row["status"] == "ERROR" else None
    latest = actions[0]
    events = list_events(nova, row["id"], latest)
    failed = [event for event in events if event["result"] == "Error"]
    # A build that failed on one host may have succeeded on the next.
    has_failed = bool(failed or latest["message"]) and latest["action"] != "create"
    if row["status"] != "ERROR" and not has_failed:
        return None
    # A host that hands a build back for another try does not mark its event.
    tried = events if latest["action"] == "create" else failed
    hosts = (event.get("host") for event in tried if event["event"].startswith("compute_"))
    details = next(filter(None, (_one_line(event.get("details")) for event in failed)), "")
    return Failure(latest["action"], fault or details, latest["request_id"], tuple(dict.fromkeys(filter(None, hosts))))


def _requested_zone(nova: Api, row: Json) -> str | None:
    """Once a server has a host, it shows the zone of that host, and only Nova 29 tells whether it must stay there."""
    if not row.get("OS-EXT-SRV-ATTR:host"):
        return row.get("OS-EXT-AZ:availability_zone") or None
    with contextlib.suppress(GpuError, LookupError):
        return (
            replace(nova, version=_PINNED_ZONE).get(f"/servers/{row['id']}")["server"]["pinned_availability_zone"]
            or None
        )
    return None


def _one_line(text: str | None) -> str:
    return " ".join((text or "").split())[:_LONGEST_MESSAGE]
