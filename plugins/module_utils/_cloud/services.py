"""Waiting for nova-compute to be up on given hosts."""

from __future__ import annotations

from collections.abc import Collection, Sequence
from dataclasses import dataclass

from .._model.cloud import CloudFacts, find_root, is_namesake, is_same_host
from .._model.errors import GpuError
from .._model.wording import listing
from .._system import wait_until
from .api import Json, UnavailableError, is_stub
from .connection import Cloud
from .hypervisors import answering_hypervisors
from .nova import list_compute_services
from .placement import list_providers

HOST_OPTIONS = {"compute_id": {"type": "str"}, "names": {"type": "list", "elements": "str"}}

_POLL_SECONDS = 1


@dataclass
class _Watch:
    """One host, and what has been seen of it so far."""

    compute_id: str | None
    names: Sequence[str]
    service_host: str | None = None
    first_heartbeat: str | None = None

    def locate(self, facts: CloudFacts, service_hosts: Collection[str]) -> None:
        root = find_root(facts, self.compute_id, self.names)
        if self.compute_id and not root:
            return  # a service of its name would be another machine's
        mapped = [node.service_host for node in facts.hypervisors if root and node.uuid == root.uuid]
        # A host that is not mapped to a cell is no hypervisor yet, so only names lead to its service.
        names = [*self.names, root.name] if root else self.names
        claimed = {node.service_host for node in facts.hypervisors if node.uuid in facts.roots}
        unclaimed = sorted(host for host in service_hosts if host not in claimed and not is_namesake(host, names))
        matches = (
            mapped
            or [host for host in unclaimed if host in names]
            or [host for host in unclaimed if any(is_same_host(host, name) for name in names)]
        )
        if len(matches) > 1:
            raise GpuError(f"{self} could be any of the services on {listing(matches)}. Name it as Nova does.")
        self.service_host = matches[0] if matches else None

    def complaint(self, services: dict[str, Json], fresh: bool) -> str | None:
        service = services.get(self.service_host or "")
        if service is None:
            return f"Nova knows no compute service for {self}"
        if is_stub(service):
            return f"the cell of {self.service_host} does not answer"
        # Only the server's timestamps are compared, and as ISO 8601 they sort as text.
        heartbeat = service.get("updated_at") or ""
        if self.first_heartbeat is None:
            self.first_heartbeat = heartbeat
        if service["state"] != "up":
            return f"{self.service_host} is {'forced down' if service.get('forced_down') else 'down'}"
        if fresh and heartbeat <= self.first_heartbeat:
            return f"{self.service_host} has sent no heartbeat since {heartbeat or 'it registered'}"
        return None

    def __str__(self) -> str:
        names = listing(dict.fromkeys(self.names), "or")
        if self.names and self.compute_id:
            return f"{names} (compute node {self.compute_id})"
        return names if self.names else str(self.compute_id)


def find_service(cloud: Cloud, host: Json) -> Json:
    watch = _Watch(host.get("compute_id"), host.get("names") or ())
    service = _poll(cloud, [watch]).get(watch.service_host or "")
    if service is None:
        raise GpuError(f"Nova knows no compute service for {watch}. Check that this is the host's cloud and region.")
    if is_stub(service):
        raise GpuError(f"The cell of {service['host']} does not answer. Check that cell's database.")
    return service


def wait_for_services(cloud: Cloud, hosts: Sequence[Json], fresh: bool, timeout: float) -> list[Json]:
    """Returns each host's service, in the order given."""
    watches = [_Watch(host.get("compute_id"), host.get("names") or ()) for host in hosts]
    if not all(watch.compute_id or watch.names for watch in watches):
        raise GpuError("Each of hosts needs a compute_id or at least one name.")
    services: dict[str, Json] = {}
    complaints: list[str] = []

    def all_up() -> bool:
        nonlocal services, complaints
        try:
            services = _poll(cloud, watches)
        except UnavailableError as error:  # the API may have been restarted too
            cloud.forget_failures()
            complaints = [str(error).rstrip(".")]
        else:
            complaints = [complaint for watch in watches if (complaint := watch.complaint(services, fresh))]
        return not complaints

    if not wait_until(all_up, timeout, _POLL_SECONDS):
        raise GpuError(
            f"nova-compute was not up within {timeout:g} s: {'; '.join(complaints)}. "
            "Look in its log on that host, or raise timeout."
        )
    found = [services[str(watch.service_host)] for watch in watches]
    return [{"host": s["host"], "enabled": s["status"] == "enabled", "updated_at": s.get("updated_at")} for s in found]


def _poll(cloud: Cloud, watches: Sequence[_Watch]) -> dict[str, Json]:
    services = {service["host"]: service for service in list_compute_services(cloud.nova)}
    if unknown := [watch for watch in watches if watch.service_host is None]:
        nodes = answering_hypervisors(cloud, list(services.values()))
        facts = CloudFacts(tuple(list_providers(cloud.placement)), tuple(nodes))
        for watch in unknown:
            watch.locate(facts, services)
    return services
