"""Refusing an inventory that has one machine under two names, each of which would plan its cards differently."""

from __future__ import annotations

from collections.abc import Sequence

from ....module_utils._model.errors import GpuError
from ..host.assigned_host import AssignedHost


def refuse_machines_listed_twice(hosts: Sequence[AssignedHost]) -> None:
    first_by_node: dict[str, AssignedHost] = {}
    first_by_name: dict[tuple[str, ...], AssignedHost] = {}
    for host in hosts:
        if node := host.survey.nova.compute_id or (host.root and host.root.uuid):
            first = first_by_node.setdefault(node, host)
            if first is not host:
                raise _listed_twice(first, host, f"are both the compute node {host.root.name if host.root else node}")
            continue
        # Machines that are fresh from one image can share a name, which does no harm while their pools are equal.
        first = first_by_name.setdefault(tuple(host.survey.host_names), host)
        if first.pools != host.pools:
            raise _listed_twice(first, host, f"both have the hostname {host.now.facts.hostname}, and different pools")


def _listed_twice(first: AssignedHost, second: AssignedHost, evidence: str) -> GpuError:
    return GpuError(
        f"{first.survey.name} and {second.survey.name} {evidence}, so one card could be offered twice. "
        "If they are one machine, keep only one name in gpu_compute, and give that name all of its pools. "
        "If they are two, give each its own hostname and its own compute_id."
    )
