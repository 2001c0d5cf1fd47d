"""Deleting what a host leaves behind in the cloud: resource classes, traits and its compute service."""

from __future__ import annotations

import contextlib
from collections.abc import Sequence

from .._model.errors import GpuError
from .._model.wording import listing
from .api import Api, ConflictError, Json
from .connection import Cloud
from .nova import list_servers, to_server
from .placement import list_providers
from .services import find_service


def delete_unused_names(placement: Api, classes: Sequence[str], traits: Sequence[str], check_mode: bool) -> list[str]:
    """Returns those that went. Placement refuses to delete one that a provider has, and that one stays."""
    known_classes = {row["name"] for row in placement.get("/resource_classes")["resource_classes"]}
    known_traits = set(placement.get("/traits")["traits"])
    paths = [f"/resource_classes/{name}" for name in classes if name in known_classes]
    paths += [f"/traits/{name}" for name in traits if name in known_traits]
    deleted = []
    for path in paths:
        with contextlib.suppress(ConflictError):
            if not check_mode:
                placement.delete(path)
            deleted.append(path.rpartition("/")[2])
    return deleted


def require_no_servers(cloud: Cloud, host: Json) -> None:
    service = find_service(cloud, host)
    if servers := [to_server(row) for row in list_servers(cloud.nova, host=service["host"])]:
        raise GpuError(f"The compute service stays, because {listing(servers)} came to the host meanwhile.")


def delete_service(cloud: Cloud, host: Json, root: str) -> None:
    """Nova takes the host out of its aggregates and its cell, and silently leaves a provider that has allocations."""
    cloud.nova.delete(f"/os-services/{find_service(cloud, host)['id']}")
    if left := list_providers(cloud.placement, uuid=root):
        raise GpuError(
            f"The compute service is deleted, but Placement still has {left[0].name}, which would block a host of "
            f"that name. `openstack resource provider show --allocations {root}` lists what holds it."
        )
