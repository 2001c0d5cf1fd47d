"""Reading hypervisors, services, flavors, servers and migrations from Nova."""

from __future__ import annotations

import contextlib
from collections.abc import Collection, Iterator, Mapping
from functools import cache
from urllib.parse import parse_qsl, quote, urlsplit

from .._model.cloud import PAUSE_REASON, Flavor, Hypervisor, Migration, Server
from .._model.errors import GpuError
from .._model.wording import listing
from .api import Api, Json
from .connection import Cloud

_ENDED_MIGRATIONS = frozenset({"cancelled", "completed", "confirmed", "done", "error", "failed", "reverted"})
_RESTORABLE = {"all_tenants": "1", "deleted": "true", "status": "SOFT_DELETED"}


def read_hypervisors(nova: Api) -> Iterator[Hypervisor]:
    # Nova drops unmapped hosts from a page and then takes the short page for the last, so its links cannot be used.
    query: dict[str, str] = {}
    while rows := nova.get("/os-hypervisors/detail", **query)["hypervisors"]:
        for row in rows:
            yield Hypervisor(
                row["id"],
                row["hypervisor_hostname"],
                row["service"]["host"],
                up=row["state"] == "up",
                enabled=row["status"] == "enabled",
                paused=row["service"].get("disabled_reason") == PAUSE_REASON,
            )
        query = {"marker": rows[-1]["id"]}


def list_compute_services(nova: Api) -> list[Json]:
    """Unlike the hypervisors, these include hosts that are not yet mapped to a cell."""
    return list(nova.pages("/os-services", "services", binary="nova-compute"))


def flavor_path(flavor_id: str) -> str:
    return f"/flavors/{quote(flavor_id, safe='')}"


def list_flavors(nova: Api) -> Iterator[Json]:
    for row in nova.pages("/flavors/detail", "flavors", is_public="None"):
        # Where policy hides them from the listing, asking fails with the reason instead of showing none.
        yield row if "extra_specs" in row else {**row, **nova.get(f"{flavor_path(row['id'])}/os-extra_specs")}


def to_flavor(row: Json) -> Flavor:
    is_public = row["os-flavor-access:is_public"]
    return Flavor(row["name"], row["vcpus"], row["ram"], row["disk"], row["extra_specs"], is_public, row["id"])


def read_servers(cloud: Cloud) -> Iterator[Server]:
    """Yields those that can be read, and then fails if a cell did not answer."""
    nova, project_names, silent = cloud.nova, cache(lambda: _project_names(cloud)), 0
    for row in nova.pages("/servers/detail", "servers", all_tenants="1"):
        if "name" in row:
            yield to_server(row, project_names())
        else:
            silent += 1
    # Nova lists stubs for such a cell only while the first page has room, but always marks the cell's services.
    hosts = sorted(service["host"] for service in list_compute_services(nova) if service["status"] == "UNKNOWN")
    if silent or hosts:
        missing = f"the servers on {listing(hosts)}" if hosts else f"at least {silent} servers"
        raise GpuError(f"A cell of Nova does not answer, so {missing} are unknown. Check that cell's database.")
    # A server that can still be restored keeps its GPUs, and is listed only among the deleted.
    yield from (to_server(row, project_names()) for row in nova.pages("/servers/detail", "servers", **_RESTORABLE))


def _project_names(cloud: Cloud) -> dict[str, str]:
    """By id. They only make messages easier to read, so any that Keystone does not give are left out."""
    names: dict[str, str] = {}
    query: dict[str, str] = {}
    with contextlib.suppress(GpuError, LookupError):
        while True:
            page, known = cloud.keystone.get("/projects", **query), len(names)
            names.update((row["id"], row["name"]) for row in page["projects"])
            if len(names) == known or not page["links"]["next"]:
                break
            # Only the query is taken: behind a proxy the link names a host that the client cannot reach.
            query = dict(parse_qsl(urlsplit(page["links"]["next"]).query))
    return names


def read_migrations(nova: Api) -> Iterator[Migration]:
    for row in nova.pages("/os-migrations", "migrations"):
        if row["status"] not in _ENDED_MIGRATIONS:
            yield Migration(row["uuid"], row["instance_uuid"], row["status"], row["source_node"], row["dest_node"])


def name_consumers(cloud: Cloud, consumers: Collection[str]) -> dict[str, str]:
    """Words for each holder of an allocation. They serve a refusal, which must stand even if Nova is down."""
    names = {consumer: f"consumer {consumer}" for consumer in consumers}
    with contextlib.suppress(GpuError):
        servers = {consumer: _name_server(cloud.nova, consumer) for consumer in consumers}
        names.update((consumer, name) for consumer, name in servers.items() if name)
        others = [consumer for consumer, name in servers.items() if not name]
        rows = cloud.nova.pages("/os-migrations", "migrations") if others else ()
        moved = {row["uuid"]: row["instance_uuid"] for row in rows}
        for consumer in others:
            if consumer in moved:
                names[consumer] = f"a migration of {_name_server(cloud.nova, moved[consumer]) or moved[consumer]}"
            else:
                names[consumer] += " (unknown to Nova, so perhaps a leaked allocation)"
    return names


def _name_server(nova: Api, server_id: str) -> str | None:
    found = nova.find(f"/servers/{server_id}")
    return f"server {found['server'].get('name', 'without a name')} ({server_id})" if found else None


def to_server(row: Json, project_names: Mapping[str, str] | None = None) -> Server:
    flavor = row["flavor"]
    return Server(
        row["id"],
        row["name"],
        row["status"],
        Flavor(flavor["original_name"], flavor["vcpus"], flavor["ram"], flavor["disk"], flavor.get("extra_specs", {})),
        task_state=row.get("OS-EXT-STS:task_state"),
        hypervisor_hostname=row.get("OS-EXT-SRV-ATTR:hypervisor_hostname"),
        project_id=row.get("tenant_id"),
        updated=row.get("updated"),
        project_name=(project_names or {}).get(row.get("tenant_id", "")),
        created=row.get("created"),
    )
