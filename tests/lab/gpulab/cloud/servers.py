"""Boots, stops and deletes servers through Nova's API, and waits for the outcome."""

from __future__ import annotations

from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from functools import partial
from http import HTTPStatus
from typing import TYPE_CHECKING, Any

from gpulab.errors import LabError
from gpulab.services.images import IMAGE_ID
from gpulab.waiting import wait_for

if TYPE_CHECKING:
    from openstack.connection import Connection

# The first that says why an action failed. From 2.95, an evacuated server would stay stopped.
MICROVERSION = "2.84"
TIMEOUT = 180
INTERVAL = 0.6  # each look costs Nova's API about a twentieth of a second


@dataclass(frozen=True)
class Server:
    id: str
    name: str
    status: str
    fault: str | None
    hypervisor: str | None
    domain: str
    task_state: str | None = None


def flavor_id(cloud: Connection, flavor: str) -> str:
    flavors = _pages(cloud, "/flavors?is_public=None", "flavors")
    found = next((each["id"] for each in flavors if each["name"] == flavor), None)
    if found is None:
        raise LabError(f"There is no flavor {flavor!r} that this project can use.")
    return str(found)


def create(cloud: Connection, flavor: str, name: str, hypervisor: str | None) -> str:
    request = {"name": name, "imageRef": IMAGE_ID, "flavorRef": flavor_id(cloud, flavor), "networks": "none"}
    if hypervisor:
        request["hypervisor_hostname"] = hypervisor
    return str(call(cloud, "POST", "/servers", {"server": request})["server"]["id"])


def wait_until_scheduled(cloud: Connection, server_id: str) -> None:
    def scheduled() -> bool:
        return _has_allocations(cloud, server_id) or _show(cloud, server_id)["status"] != "BUILD"

    wait_for(scheduled, f"server {server_id} to be scheduled", TIMEOUT, INTERVAL)


def show(cloud: Connection, server_id: str) -> Server:
    return _server(_show(cloud, server_id))


def list_all(cloud: Connection) -> list[Server]:
    return [_server(entry) for entry in _pages(cloud, "/servers/detail?all_tenants=1", "servers")]


def wait_until_settled(cloud: Connection, server_id: str) -> Server:
    """Wait until Nova has finished with a server, for better or worse."""

    def settled() -> Server | None:
        entry = _show(cloud, server_id)
        return None if entry["status"] == "BUILD" or entry["OS-EXT-STS:task_state"] else _server(entry)

    return wait_for(settled, f"server {server_id} to settle", TIMEOUT, INTERVAL)


def act(cloud: Connection, server_id: str, action: str) -> Server:
    call(cloud, "POST", f"/servers/{server_id}/action", {action: None})
    return wait_until_settled(cloud, server_id)


def force_down(cloud: Connection, host: str, down: bool) -> None:
    """Tell Nova whether a host is off, which it would otherwise take a minute to notice."""
    found = call(cloud, "GET", f"/os-services?binary=nova-compute&host={host}")["services"]
    if not found:
        raise LabError(f"Nova knows no nova-compute on {host}.")
    call(cloud, "PUT", f"/os-services/{found[0]['id']}", {"forced_down": down})


def delete(cloud: Connection, server_ids: Sequence[str]) -> None:
    for server_id in server_ids:
        call(cloud, "DELETE", f"/servers/{server_id}")
    for server_id in server_ids:
        wait_for(partial(_is_gone, cloud, server_id), f"server {server_id} to go", TIMEOUT, INTERVAL)


def _is_gone(cloud: Connection, server_id: str) -> bool:
    if cloud.compute.get(f"/servers/{server_id}").status_code != HTTPStatus.NOT_FOUND:
        return False
    return not _has_allocations(cloud, server_id)


def _has_allocations(cloud: Connection, server_id: str) -> bool:
    return bool(cloud.placement.get(f"/allocations/{server_id}").json()["allocations"])


def _show(cloud: Connection, server_id: str) -> Any:
    return call(cloud, "GET", f"/servers/{server_id}")["server"]


def _pages(cloud: Connection, path: str, kind: str) -> Iterator[Any]:
    page = call(cloud, "GET", path)
    yield from page[kind]
    while page.get(f"{kind}_links"):
        page = call(cloud, "GET", f"{path}&marker={page[kind][-1]['id']}")
        yield from page[kind]


def call(cloud: Connection, method: str, path: str, body: object = None, microversion: str = MICROVERSION) -> Any:
    response = cloud.compute.request(path, method, json=body, microversion=microversion)
    if not response.ok:
        raise LabError(f"Nova answered {method} {path} with {response.status_code}: {response.text}")
    return response.json() if response.content else None


def _server(entry: dict[str, Any]) -> Server:
    return Server(
        id=entry["id"],
        name=entry["name"],
        status=entry["status"],
        fault=entry.get("fault", {}).get("message"),
        hypervisor=entry["OS-EXT-SRV-ATTR:hypervisor_hostname"],
        domain=entry["OS-EXT-SRV-ATTR:instance_name"],
        task_state=entry["OS-EXT-STS:task_state"],
    )
