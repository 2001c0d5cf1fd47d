"""Keeping new servers off a host while its nova-compute restarts, which would fail those that it is building."""

from __future__ import annotations

from .._model.cloud import PAUSE_REASON, Provider
from .._model.errors import GpuError
from .._model.wording import listing
from .api import Json, UnavailableError, poll
from .connection import Cloud
from .nova import read_hypervisors
from .provider_record import ProviderRecord, edit
from .services import find_service

_POLL_SECONDS = 1
_NOVAS_TURN_SECONDS = 2
_DISABLED_TRAIT = "COMPUTE_STATUS_DISABLED"
_ARRIVING_OR_LEAVING = ("rebuild", "resize", "migrating", "spawning", "unshelving", "shelving", "rescuing")


def pause(cloud: Cloud, host: Json, timeout: float, check_mode: bool) -> bool:
    """Returns whether the service was enabled. One that someone else disabled keeps their reason."""
    service = find_service(cloud, host)
    was_enabled: bool = service["status"] == "enabled"
    if check_mode:
        return was_enabled
    if was_enabled:
        _update(cloud, service, {"status": "disabled", "disabled_reason": PAUSE_REASON})
    roots = _roots(cloud, service)
    busy: list[str] = []

    def is_quiet() -> bool:
        busy[:] = _servers_on_the_move(cloud, service["host"], roots)
        return not busy

    # A service that is down finishes nothing.
    if service["state"] == "up" and not poll(is_quiet, timeout, _POLL_SECONDS):
        raise GpuError(
            f"After {timeout:g} s, {service['host']} is still at work on {listing(busy)}, which a restart would fail. "
            "Run again later, or raise the timeout. Delete or reset a server that is stuck."
        )
    return was_enabled


def resume(cloud: Cloud, host: Json, check_mode: bool) -> bool:
    """Returns whether the service was paused."""
    try:
        service = find_service(cloud, host)
    except UnavailableError as error:
        raise GpuError(f"{error} If the host is paused, it may take no new servers until the next run.") from error
    is_ours: bool = service["status"] == "disabled" and service.get("disabled_reason") == PAUSE_REASON
    if is_ours and not check_mode:
        try:
            _update(cloud, service, {"status": "enabled"})
            for root in _roots(cloud, service):
                _reopen(cloud, root)
        except GpuError as error:
            raise GpuError(f"{error} {service['host']} may take no new servers until the next run.") from error
    return is_ours


def _roots(cloud: Cloud, service: Json) -> list[str]:
    return [node.uuid for node in read_hypervisors(cloud.nova) if node.service_host == service["host"]]


def _reopen(cloud: Cloud, root: str) -> None:
    """nova-compute takes the trait off itself, but with an empty cache only at its next periodic update."""

    def is_open() -> bool:
        return _DISABLED_TRAIT not in cloud.placement.get(f"/resource_providers/{root}/traits")["traits"]

    def remove_trait(record: ProviderRecord) -> None:
        record.put("traits", [trait for trait in record.provider.traits if trait != _DISABLED_TRAIT])

    if not poll(is_open, _NOVAS_TURN_SECONDS, 0.2):
        edit(cloud.placement, Provider(root, root, root), remove_trait)


def _update(cloud: Cloud, service: Json, body: Json) -> None:
    cloud.nova.insist("PUT", f"/os-services/{service['id']}", body)


def _servers_on_the_move(cloud: Cloud, service_host: str, roots: list[str]) -> list[str]:
    """A server that has just been scheduled, or is moving in, has its allocation here before it has this host."""

    def servers(**filters: str) -> list[Json]:
        return list(cloud.nova.pages("/servers/detail", "servers", all_tenants="1", **filters))

    moving = [row for status in ("BUILD", "MIGRATING", "RESIZE") for row in servers(status=status)]
    paths = (f"/resource_providers/{root}/allocations" for root in roots)
    allocated = {consumer for path in paths for consumer in cloud.placement.get(path)["allocations"]}
    busy = [row for row in moving if row["id"] in allocated] + [
        row
        for row in servers(host=service_host)
        if row["status"] == "BUILD" or (row.get("OS-EXT-STS:task_state") or "").startswith(_ARRIVING_OR_LEAVING)
    ]
    return list({row["id"]: f"server {row.get('name', '')} ({row['id']})" for row in busy}.values())
