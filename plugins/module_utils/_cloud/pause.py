"""Keeping new servers off a host while its nova-compute restarts, which would fail those that it is building."""

from __future__ import annotations

from dataclasses import replace

from .._model.cloud import DISABLED_TRAIT, OPERATOR_PAUSE_REASON, PAUSE_REASON, Provider
from .._model.errors import BusyError, GpuError
from .._model.maintenance import DRAIN_REASON, ROLL_REASON
from .._model.wording import listing
from .api import Json, UnavailableError, is_stub, poll
from .connection import Cloud
from .hypervisors import answering_hypervisors
from .nova import list_compute_services
from .operations import work_under_way
from .provider_record import ProviderRecord, edit
from .services import find_service

_POLL_SECONDS = 1
_NOVAS_TURN_SECONDS = 2
_SERVICES_BY_HOST = (2, 52)
# A reason replaces those that would be lifted before it, and whoever lifts it lifts those too.
_SHORTER_REASONS = {
    OPERATOR_PAUSE_REASON: (PAUSE_REASON,),
    ROLL_REASON: (PAUSE_REASON,),
    DRAIN_REASON: (PAUSE_REASON, ROLL_REASON),
}


def pause(cloud: Cloud, host: Json, timeout: float, check_mode: bool, reason: str = PAUSE_REASON) -> bool:
    """Returns whether the service changed. One that someone else disabled keeps their reason."""
    service = find_service(cloud, host)
    takes_over = service.get("disabled_reason") in _SHORTER_REASONS.get(reason, ())
    changes: bool = service["status"] == "enabled" or takes_over
    if check_mode:
        return changes
    services = list_compute_services(cloud.nova)
    if changes:
        _update(cloud, service, services, reason)
    roots = _roots(cloud, service, services)
    busy: list[str] = []

    def is_quiet() -> bool:
        busy[:] = work_under_way(cloud, service["host"], roots)
        return not busy

    # A service that is down finishes nothing.
    if service["state"] == "up" and not poll(is_quiet, timeout, _POLL_SECONDS):
        raise BusyError(
            f"After {timeout:g} s, {service['host']} is still at work on {listing(busy)}, which a restart would break. "
            "Run again later, or raise the timeout. If a server is stuck, delete it, "
            "or reset it with `openstack server set --state`."
        )
    return changes


def resume(cloud: Cloud, host: Json, check_mode: bool, reason: str = PAUSE_REASON) -> bool:
    """Returns whether the service was paused, with this reason or by a run."""
    try:
        service = find_service(cloud, host)
    except UnavailableError as error:
        raise GpuError(f"{error} If the host is paused, it may take no new servers {_until(reason)}.") from error
    reasons = (reason, *_SHORTER_REASONS.get(reason, ()))
    is_ours: bool = service["status"] == "disabled" and service.get("disabled_reason") in reasons
    if is_ours and not check_mode:
        try:
            services = list_compute_services(cloud.nova)
            _update(cloud, service, services, None)
            for root in _roots(cloud, service, services):
                _reopen(cloud, root)
        except GpuError as error:
            raise GpuError(f"{error} {service['host']} may take no new servers {_until(reason)}.") from error
    return is_ours


def _until(reason: str) -> str:
    return "until it is resumed" if reason in (OPERATOR_PAUSE_REASON, DRAIN_REASON) else "until the next run"


def _roots(cloud: Cloud, service: Json, services: list[Json]) -> list[str]:
    return [node.uuid for node in answering_hypervisors(cloud, services) if node.service_host == service["host"]]


def _reopen(cloud: Cloud, root: str) -> None:
    """nova-compute takes the trait off itself, but with an empty cache only at its next periodic update."""

    def is_open() -> bool:
        return DISABLED_TRAIT not in cloud.placement.get(f"/resource_providers/{root}/traits")["traits"]

    def remove_trait(record: ProviderRecord) -> None:
        record.put("traits", [trait for trait in record.provider.traits if trait != DISABLED_TRAIT])

    if not poll(is_open, _NOVAS_TURN_SECONDS, 0.2):
        edit(cloud.placement, Provider(root, root, root), remove_trait)


def _update(cloud: Cloud, service: Json, services: list[Json], reason: str | None) -> None:
    """Disables the service with that reason, or without one enables it."""
    body = {"disabled_reason": reason} if reason else {}
    if any(map(is_stub, services)):
        # Nova looks for a service's id in each cell, and fails at one that is down. A host's name leads to its own.
        path = f"/os-services/{'disable-log-reason' if reason else 'enable'}"
        older = replace(cloud.nova, version=_SERVICES_BY_HOST)
        older.insist("PUT", path, {**body, "host": service["host"], "binary": service["binary"]})
    else:
        status = "disabled" if reason else "enabled"
        cloud.nova.insist("PUT", f"/os-services/{service['id']}", {**body, "status": status})
