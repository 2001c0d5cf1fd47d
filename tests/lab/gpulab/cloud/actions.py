"""Follows an action on a server, such as a move, to its end, and finds Nova's reason if it failed.

Nova accepts most actions before it has checked them, and a failure often leaves the server as it was.
"""

from __future__ import annotations

import re
from collections.abc import Iterator
from typing import TYPE_CHECKING, Any

from gpulab.cloud import servers
from gpulab.cloud.servers import Server
from gpulab.errors import LabError
from gpulab.folder import SiteFolder
from gpulab.waiting import wait_for

if TYPE_CHECKING:
    from openstack.connection import Connection

# The actions, as os-instance-actions names them, whose outcome is that of a migration.
_MIGRATING = ("migrate", "resize", "confirmResize", "revertResize", "live-migration", "evacuate")
# These only steer a live migration that is under way.
_ASIDES = ("live_migration_cancel", "live_migration_force_complete")
_SUCCEEDED = ("finished", "confirmed", "reverted", "completed", "done")
_FAILED = ("error", "failed", "cancelled")
_COMPLAINT = re.compile(r" (?:ERROR|WARNING|DEBUG(?=.*Skipping host)) \S+ \[[^]]*\] (?:\[instance: \S+\] )?(.+)")
# Nova warns of these whatever the outcome, mostly because the lab has no disks and no message broker.
_NOISE = re.compile("deprecated|more disk space than|Unable to stat|In native threading mode|Quorum queues|kombu")


def finish(cloud: Connection, folder: SiteFolder, server_id: str) -> Server:
    """Wait for the end of the server's latest action, and raise if it failed."""
    path = f"/servers/{server_id}/os-instance-actions"
    latest = next(each for each in servers.call(cloud, "GET", path)["instanceActions"] if each["action"] not in _ASIDES)
    name, request = latest["action"], latest["request_id"]

    def ended() -> tuple[Server, list[Any], str | None] | None:
        server = servers.show(cloud, server_id)
        if server.task_state:
            return None
        migration = _migration_status(cloud, server_id) if name in _MIGRATING else None
        if migration and migration not in (*_SUCCEEDED, *_FAILED):
            return None
        events = servers.call(cloud, "GET", f"{path}/{request}")["instanceAction"]["events"]
        # When a move is rescheduled, an event starts twice, and Nova marks only one of the two as finished.
        if {event["event"] for event in events} != {event["event"] for event in events if event["finish_time"]}:
            return None
        return servers.show(cloud, server_id), events, migration

    server, events, migration = wait_for(ended, f"{name} of server {server_id}", servers.TIMEOUT, servers.INTERVAL)
    errors = [event for event in reversed(events) if event["result"] == "Error"]
    lost_image = name == "createImage" and not _has_image(cloud, server_id, since=latest["start_time"])
    if not (lost_image or _has_failed(name, server, errors, migration)):
        return server
    reasons = [f"{event['event']} on {event['host']}: {event['details']}" for event in errors]
    if server.fault:
        reasons.append(f"fault: {server.fault}")
    reasons += _logged_complaints(folder, request)
    summary = f"Nova's {name} of {server.name} failed, and left it {server.status} on {server.hypervisor or 'no host'}."
    raise LabError("\n".join([summary, *dict.fromkeys(reasons)]))


def _has_failed(action: str, server: Server, errors: list[Any], migration: str | None) -> bool:
    if server.status == "ERROR" or migration in _FAILED:
        return True
    if action == "unshelve" and server.status.startswith("SHELVED"):
        return True  # Nova records no error when it finds no host.
    # A cold move that one host has refused may have gone to the next.
    return bool(errors) and server.status != "VERIFY_RESIZE"


def _has_image(cloud: Connection, server_id: str, since: str) -> bool:
    """Nova 34 records a snapshot as a success before it has taken it."""
    images = cloud.image.get("/images").json()["images"]
    return any(
        image.get("instance_uuid") == server_id and image["status"] == "active" and image["created_at"] >= since
        for image in images
    )


def _migration_status(cloud: Connection, server_id: str) -> str | None:
    migrations = servers.call(cloud, "GET", f"/os-migrations?instance_uuid={server_id}")["migrations"]
    if not migrations:
        return None
    return str(max(migrations, key=lambda migration: migration["id"])["status"])


def _logged_complaints(folder: SiteFolder, request: str) -> Iterator[str]:
    """The API has no word of why a live migration broke off or an unshelved server found no host."""
    for log in sorted(folder.path.glob("hosts/*/log/nova/nova-*.log")):
        for line in log.read_text(errors="replace").splitlines():
            if request in line and not _NOISE.search(line) and (complaint := _COMPLAINT.search(line)):
                yield f"{log.name} on {log.parents[2].name}: {complaint[1]}"
