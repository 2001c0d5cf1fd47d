"""A project's quotas in Nova, and its unified limits in Keystone."""

from __future__ import annotations

import contextlib

from .._model.errors import GpuError
from .._model.inquiry import Project, Quota
from .connection import Cloud

_CLASS = "class:"


def read_project(cloud: Cloud, project_id: str, name: str) -> Project:
    found = cloud.nova.get(f"/os-quota-sets/{project_id}/detail")["quota_set"]
    quotas = {each: Quota(found[each]["limit"], found[each]["in_use"]) for each in ("instances", "cores", "ram")}
    return Project(project_id, name, quotas, _class_limits(cloud, project_id))


def _class_limits(cloud: Cloud, project_id: str) -> dict[str, Quota]:
    limits: dict[str, int] = {}
    with contextlib.suppress(GpuError):  # Keystone may keep them for readers of the whole system
        registered = cloud.keystone.get("/registered_limits")["registered_limits"]
        limits = {row["resource_name"]: row["default_limit"] for row in registered}
        own = cloud.keystone.get("/limits", project_id=project_id)["limits"]
        limits.update((row["resource_name"], row["resource_limit"]) for row in own)
    by_class = {name.removeprefix(_CLASS): limit for name, limit in limits.items() if name.startswith(_CLASS)}
    used = cloud.placement.get("/usages", project_id=project_id)["usages"] if by_class else {}
    return {name: Quota(limit, used.get(name, 0)) for name, limit in by_class.items()}
