"""Servers and flavors. Nova would choose other devices than the site's did, so each server first boots with none."""

from collections.abc import Iterator
from dataclasses import dataclass
from typing import Any
from urllib.parse import quote

from gpulab.cloud import servers
from gpulab.errors import LabError
from gpulab.replica.blueprint import Blueprint, HostCopy
from gpulab.replica.placement import Placement
from gpulab.replica.snapshot import Json
from gpulab.site import Site

# Later ones refuse extra specs that a site may have from before.
_MICROVERSION = "2.61"
_SIZES = {"vcpus": "VCPU", "ram": "MEMORY_MB", "disk": "DISK_GB"}


@dataclass(frozen=True)
class GuestCopy:
    host: HostCopy
    domain: Json
    original: Json
    server: servers.Server


def boot_servers(site: Site, blueprint: Blueprint, placement: Placement) -> list[GuestCopy]:
    ids = {flavor["name"]: flavor["id"] for flavor in blueprint.cloud["flavors"]}
    begun = []
    for host, domain, original in _servers_with_domains(blueprint):
        flavor, largest = original["flavor"], placement.largest(host)
        sizes = {key: min(flavor[key], largest[name]) for key, name in _SIZES.items()}
        if any(flavor[key] != size for key, size in sizes.items()):
            blueprint.notes.append(f"The server {original['name']} is cut down to the size of a host of the lab.")
        path = _create_flavor(site, {"name": flavor["name"], "id": ids.get(flavor["name"]), **sizes})
        server_id = servers.create(site.cloud, flavor["name"], original["name"], host.entry["hostname"])
        _call(site, "DELETE", path)
        servers.wait_until_scheduled(site.cloud, server_id)
        begun.append((host, domain, original, server_id))
    copies = []
    for host, domain, original, server_id in begun:
        server = servers.wait_until_settled(site.cloud, server_id)
        if server.status == "ACTIVE":
            copies.append(GuestCopy(host, domain, original, server if domain["running"] else site.stop(server)))
        else:
            blueprint.notes.append(f"The server {server.name} did not boot: {server.fault}")
            site.delete(server)
    blueprint.notes += [
        f"The server {copy.server.name} is {copy.server.status}, and not {copy.original['status']}."
        for copy in copies
        if copy.server.status != copy.original["status"]
    ]
    return copies


def _servers_with_domains(blueprint: Blueprint) -> Iterator[tuple[HostCopy, Json, Json]]:
    for host in (host for host in blueprint.hosts if host.root):
        domains = {domain["uuid"]: domain for domain in host.domains}
        for server in blueprint.cloud["servers"]:
            if server["hypervisor_hostname"] != host.entry["hostname"]:
                continue
            if server["id"] in domains:
                yield host, domains[server["id"]], server
            else:
                blueprint.notes.append(f"The server {server['name']} has no domain, and is left out.")


def copy_flavors(site: Site, blueprint: Blueprint) -> None:
    for flavor in blueprint.cloud["flavors"]:
        attributes = {key: flavor[key] for key in ("name", "id", *_SIZES)}
        path = _create_flavor(site, attributes | {"os-flavor-access:is_public": flavor["is_public"]})
        if flavor["extra_specs"]:
            _call(site, "POST", f"{path}/os-extra_specs", {"extra_specs": flavor["extra_specs"]})
    if private := sum(not flavor["is_public"] for flavor in blueprint.cloud["flavors"]):
        blueprint.notes.append(f"No project has access to the private flavors, of which there are {private}.")


def disable_services(site: Site, blueprint: Blueprint) -> None:
    disabled = {node["uuid"] for node in blueprint.cloud["hypervisors"] if not node["enabled"]}
    for host in (host for host in blueprint.hosts if host.root and host.root["uuid"] in disabled):
        name = site.spec.hosts[host.name].short_hostname
        (service,) = _call(site, "GET", f"/os-services?binary=nova-compute&host={name}")["services"]
        _call(site, "PUT", f"/os-services/{service['id']}", {"status": "disabled"})


def _create_flavor(site: Site, attributes: Json) -> str:
    return f"/flavors/{quote(_call(site, 'POST', '/flavors', {'flavor': attributes})['flavor']['id'], safe='')}"


def _call(site: Site, method: str, path: str, body: object = None) -> Any:
    response = site.cloud.compute.request(path, method, json=body, microversion=_MICROVERSION)
    if not response.ok:
        raise LabError(f"Nova answered {method} {path} with {response.status_code}: {response.text}")
    return response.json() if response.content else None
