"""The operations on servers that a restart of one nova-compute would break."""

from __future__ import annotations

from collections.abc import Iterator, Sequence
from datetime import datetime, timedelta, timezone

from .._model.cloud import Migration, Server
from .action_log import list_actions, list_events
from .api import Api, in_parallel, is_stub
from .connection import Cloud
from .nova import list_servers, open_migrations, to_server

# nova-compute takes these up again as it starts. It fails, forgets or half repeats every other task.
_RESUMED_TASKS = ("deleting", "powering-off")
# Work that has stood still for so long has nobody doing it, and would hold up every run.
_LONG_WORK, _SHORT_WORK = timedelta(days=1), timedelta(minutes=30)
# These set no task state. Only their events show that they are under way.
_DEVICE_ACTIONS = {
    "swap_volume": _LONG_WORK,
    "extend_volume": _SHORT_WORK,
    **{f"{verb}_{device}": _SHORT_WORK for verb in ("attach", "detach") for device in ("volume", "interface", "share")},
}


def work_under_way(cloud: Cloud, service_host: str, roots: Sequence[str]) -> list[str]:
    """Each as a server and what Nova is doing to it."""
    nova = cloud.nova
    paths = (f"/resource_providers/{root}/allocations" for root in roots)
    consumers = {consumer for path in paths for consumer in cloud.placement.get(path)["allocations"]}
    residents = [to_server(row) for row in list_servers(nova, host=service_host)]
    servers = {server.id: server for server in residents}
    # A server that is arriving has its allocation here before it has this host. One that is leaving has its move's.
    servers.update(_look_up(nova, consumers - servers.keys()))
    others = consumers - servers.keys()
    moves = [move for move in open_migrations(nova, host=service_host) if move.uuid in others] if others else []
    servers.update(_look_up(nova, {move.server_id for move in moves} - servers.keys()))
    leaving = {move.server_id: move for move in moves}
    tasks = [(server, _task(server, leaving.get(server.id))) for server in servers.values()]
    if not any(task for _, task in tasks):  # this costs a request for each server, so it comes last
        tasks = in_parallel(lambda server: (server, _device_action(nova, server)), residents)
    return [f"{task} of {server}" for server, task in tasks if task]


def _task(server: Server, move: Migration | None) -> str | None:
    if server.task_state or server.status == "BUILD":
        counts = server.task_state not in _RESUMED_TASKS and _is_within(server.updated, _LONG_WORK)
        return f"the task {server.task_state or 'building'}" if counts else None
    # The source cleans up when the server has arrived elsewhere, and has no task state any more.
    confirms = move and move.status == "confirming" and server.status == "VERIFY_RESIZE"
    ends_live_migration = move and move.status == "running" and _is_within(server.updated, _SHORT_WORK)
    return "the end of a move" if confirms or ends_live_migration else None


def _device_action(nova: Api, server: Server) -> str | None:
    for action in list_actions(nova, server.id, since=_ago(_LONG_WORK)):
        name = action["action"]
        if name in _DEVICE_ACTIONS and _is_within(action["start_time"], _DEVICE_ACTIONS[name]):
            events = list_events(nova, server.id, action)
            if not all(event["finish_time"] for event in events):
                return f"the action {name}"
    return None


def _is_within(moment: str | None, span: timedelta) -> bool:
    """As ISO 8601, times sort as text. The spans are far wider than any difference between the clocks."""
    return moment is None or moment >= _ago(span)


def _ago(span: timedelta) -> str:
    return f"{datetime.now(timezone.utc) - span:%Y-%m-%dT%H:%M:%SZ}"


def _look_up(nova: Api, ids: set[str]) -> Iterator[tuple[str, Server]]:
    for server_id in sorted(ids):
        found = nova.find(f"/servers/{server_id}")
        if found and not is_stub(found["server"]):
            yield server_id, to_server(found["server"])
