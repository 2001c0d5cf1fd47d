"""Moving, stopping and starting servers. Nova accepts most actions before it has checked them, so each is followed."""

from __future__ import annotations

import contextlib
from collections.abc import Sequence

from .._model.cloud import Server
from .._model.errors import BusyError, GpuError, MoveFailedError
from .._model.guest import plain
from .._model.wording import listing
from .action_log import list_actions, list_events
from .api import Api, BadRequestError, ConflictError, Json, LostAnswerError, NotFoundError, in_parallel, is_stub, poll
from .nova import ENDED_MIGRATIONS, list_migrations, to_server

_POLL_SECONDS = 1
_ABORT_SECONDS = 300
_ARRIVED = ("completed", "finished", "confirming", "confirmed")
_REFUSALS = (BadRequestError, ConflictError, NotFoundError)


def find_server(nova: Api, server_id: str) -> Server | None:
    found = nova.find(f"/servers/{server_id}")
    if found and is_stub(found["server"]):
        raise GpuError(f"The cell of the server {server_id} does not answer.")
    return to_server(found["server"]) if found else None


def wait_until_idle(nova: Api, server_id: str, seconds: float) -> Server | None:
    """The server once Nova has no task for it, or None if it has been deleted."""
    server = None

    def is_idle() -> bool:
        nonlocal server
        server = find_server(nova, server_id)
        return server is None or not (server.task_state or server.status == "BUILD")

    if not poll(is_idle, seconds, _POLL_SECONDS):
        raise BusyError(f"After {seconds:g} s, Nova is still at work on {server}.")
    return server


def migrate(nova: Api, server_id: str, host: str | None, *, live: bool, seconds: float) -> None:
    """Without a host, the scheduler chooses. A cold migration ends in VERIFY_RESIZE."""
    earlier = {row["uuid"] for row in list_migrations(nova, instance_uuid=server_id)}
    migration: Json = {}

    def has_ended() -> bool:
        server = find_server(nova, server_id)
        if server and server.task_state:
            return False
        migration.update(_new_migration(nova, server_id, earlier))
        return server is None or not migration or migration["status"] in (*ENDED_MIGRATIONS, *_ARRIVED)

    body = {"os-migrateLive": {"host": host, "block_migration": "auto"}} if live else {"migrate": {"host": host}}
    try:
        _act(nova, server_id, body)
    except _REFUSALS as error:
        raise MoveFailedError(str(error)) from error
    if not poll(has_ended, seconds, _POLL_SECONDS):
        if not (live and _abort(nova, server_id, earlier) and poll(has_ended, _ABORT_SECONDS, _POLL_SECONDS)):
            raise GpuError(f"The move of {find_server(nova, server_id)} has not ended after {seconds:g} s.")
        if migration.get("status") not in _ARRIVED:
            raise MoveFailedError(f"It was aborted after {seconds:g} s. To wait longer, raise gpu_drain_timeout.")
    if migration.get("status") not in _ARRIVED:
        raise MoveFailedError(_reason_of_failure(nova, server_id))


def end_resize(nova: Api, server_id: str, *, confirm: bool, seconds: float) -> None:
    """Confirm or revert a cold migration. One that Nova has confirmed by itself cannot be reverted."""

    def has_ended() -> bool:
        server = find_server(nova, server_id)
        return server is None or not (server.task_state or server.status == "VERIFY_RESIZE")

    with contextlib.suppress(*(_REFUSALS if confirm else [NotFoundError])):
        _act(nova, server_id, {"confirmResize" if confirm else "revertResize": None})
    if not poll(has_ended, seconds, _POLL_SECONDS):
        raise GpuError(f"After {seconds:g} s, {find_server(nova, server_id)} is still between two hosts.")


def set_power(nova: Api, server_ids: Sequence[str], *, on: bool, seconds: float) -> None:
    """Start or stop them side by side. One that has been deleted is passed over."""
    action, before, after = ("os-start", "SHUTOFF", "ACTIVE") if on else ("os-stop", "ACTIVE", "SHUTOFF")

    def switch(server_id: str) -> Server | None:
        server = wait_until_idle(nova, server_id, seconds)
        if server and server.status == before:
            with contextlib.suppress(*_REFUSALS):  # the state that is read next tells
                _act(nova, server_id, {action: None})
            return wait_until_idle(nova, server_id, seconds)
        return server

    if failed := [server for server in in_parallel(switch, server_ids) if server and server.status != after]:
        kind = GpuError if on else BusyError
        raise kind(
            f"Nova did not {'start' if on else 'stop'} {listing(failed)}. {_reason_of_failure(nova, failed[0].id)}"
        )


def reset_status(nova: Api, server_id: str, status: str, seconds: float) -> None:
    """For a server that is in ERROR although its domain runs on, as after a live migration was rolled back."""
    _act(nova, server_id, {"os-resetState": {"state": "active"}})
    if status == "PAUSED":
        _act(nova, server_id, {"pause": None})
    server = wait_until_idle(nova, server_id, seconds)
    if server and server.status != status:
        raise GpuError(f"{server} could not be made {status} again.")


def _act(nova: Api, server_id: str, body: Json) -> None:
    with contextlib.suppress(LostAnswerError):  # the server's state shows whether the request arrived
        nova.request("POST", f"/servers/{server_id}/action", body)


def _new_migration(nova: Api, server_id: str, earlier: set[str]) -> Json:
    rows = [row for row in list_migrations(nova, instance_uuid=server_id) if row["uuid"] not in earlier]
    return max(rows, key=lambda row: int(row["id"]), default={})


def _abort(nova: Api, server_id: str, earlier: set[str]) -> bool:
    migration = _new_migration(nova, server_id, earlier)
    if migration:
        with contextlib.suppress(*_REFUSALS):  # it may be ending by itself
            nova.delete(f"/servers/{server_id}/migrations/{migration['id']}")
    return bool(migration)


def _reason_of_failure(nova: Api, server_id: str) -> str:
    """Nova tells the details of an event from microversion 2.84 on."""
    for action in list_actions(nova, server_id)[:1]:
        events = list_events(nova, server_id, action)
        details = [event["details"] for event in events if event.get("result") == "Error" and event.get("details")]
        if details:
            return f"Nova says: {plain(details[-1]).rstrip('.')}."
        return f"Nova's logs have the reason, under {action['request_id']}."
    return "Nova gives no reason."
