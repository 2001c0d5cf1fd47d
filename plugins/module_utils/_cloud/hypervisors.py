"""Which compute service runs which compute node, also while a cell is down."""

from __future__ import annotations

from collections import Counter
from collections.abc import Iterator, Sequence

from .._model.cloud import PAUSE_REASON, CloudFacts, Hypervisor, Provider, find_root
from .._model.errors import GpuError
from .api import Api, Json, in_parallel, is_stub
from .connection import Cloud
from .nova import list_compute_services, require_all_cells
from .placement import list_providers


def read_hypervisors(cloud: Cloud) -> Iterator[Hypervisor]:
    """Yields those that can be read, and then fails if a cell did not answer."""
    services = list_compute_services(cloud.nova)
    yield from answering_hypervisors(cloud, services)
    require_all_cells(services, "hypervisors")


def answering_hypervisors(cloud: Cloud, services: Sequence[Json]) -> list[Hypervisor]:
    if not any(map(is_stub, services)):
        zones = {service["host"]: service.get("zone") for service in services}
        return [
            _from_row(row, zones.get(row["service"]["host"]))
            for row in cloud.nova.pages("/os-hypervisors/detail", "hypervisors")
        ]
    # One cell that is down fails that whole listing, so the nodes are put together from Placement and the services.
    facts = CloudFacts(tuple(list_providers(cloud.placement)))
    roots = _roots_by_service_host(facts, services)
    answering = [service for service in services if not is_stub(service)]
    nodes = [_from_service(roots[service["host"]], service) for service in answering if service["host"] in roots]
    if len(nodes) < len(answering):
        # Nova finds a single node if it asks that node's cell before the one that is down.
        nameless = sorted(facts.roots.keys() - {root.uuid for root in roots.values()})
        nodes += filter(None, in_parallel(lambda uuid: _look_up(cloud.nova, uuid), nameless))
    return nodes


def _roots_by_service_host(facts: CloudFacts, services: Sequence[Json]) -> dict[str, Provider]:
    """Only where the names leave no doubt."""
    roots = {service["host"]: root for service in services if (root := _root_named(facts, service["host"]))}
    claims = Counter(root.uuid for root in roots.values())
    return {host: root for host, root in roots.items() if claims[root.uuid] == 1}


def _root_named(facts: CloudFacts, name: str) -> Provider | None:
    try:
        return find_root(facts, None, [name])
    except GpuError:
        return None


def _look_up(nova: Api, uuid: str) -> Hypervisor | None:
    try:
        return _from_row(nova.get(f"/os-hypervisors/{uuid}")["hypervisor"])
    except GpuError:
        return None


def _from_row(row: Json, zone: str | None = None) -> Hypervisor:
    root = Provider(row["id"], row["hypervisor_hostname"], row["id"])
    return _from_service(root, {**row["service"], "state": row["state"], "status": row["status"], "zone": zone})


def _from_service(root: Provider, service: Json) -> Hypervisor:
    return Hypervisor(
        root.uuid,
        root.name,
        service["host"],
        up=service["state"] == "up",
        enabled=service["status"] == "enabled",
        paused=service.get("disabled_reason") == PAUSE_REASON,
        disabled_reason=service.get("disabled_reason"),
        zone=service.get("zone"),
    )
