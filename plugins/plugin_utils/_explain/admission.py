"""What Nova's API checks before it schedules: the project's access and quotas, and the image's needs."""

from __future__ import annotations

from collections import Counter
from collections.abc import Iterator

from ...module_utils._model.inquiry import Project, Quota
from ...module_utils._model.nova import Service
from .._fleet.fleet import Fleet
from .._fleet.scheduling.gpus import class_in_placement
from .._fleet.scheduling.request import BootRequest, Cause, Limit
from .._fleet.scheduling.scheduler import Scheduler
from .._nova import features
from .._nova.names import AttachmentType
from .._text import command
from .cases import Case


def refusals(fleet: Fleet, scheduler: Scheduler, case: Case) -> Iterator[Limit]:
    request, project = case.request, case.project
    flavor, image = request.flavor, request.image
    if project and not case.has_access:
        grant = command("openstack", "flavor", "set", "--project", project.id, "--", flavor.name)
        yield Limit(
            Cause.ACCESS, 0, f"The flavor is private, and the project {project.name} lacks it.", f"Run {grant}."
        )
    if project:
        yield from _over_quota(request, project)
        yield from _over_class_limits(fleet, scheduler, request, project)
    if image and not case.server and flavor.ram < image.min_ram:
        text = f"The image needs {image.min_ram} MB of RAM, and the flavor has {flavor.ram}."
        yield Limit(Cause.REQUEST, 0, text, "Use a larger flavor.")
    if image and not case.server and 0 < flavor.disk < image.min_disk:
        text = f"The image needs a disk of {image.min_disk} GB, and the flavor has {flavor.disk}."
        yield Limit(Cause.REQUEST, 0, text, "Use a larger flavor, or boot from a volume.")


def _over_quota(request: BootRequest, project: Project) -> Iterator[Limit]:
    for name, amount in (("instances", 1), ("cores", request.flavor.vcpus), ("ram", request.flavor.ram)):
        quota = project.quotas[name]
        if 0 <= quota.limit < quota.used + amount:
            words = ("openstack", "quota", "set", f"--{name}", str(quota.used + amount), project.id)
            yield _limit(project, name, quota, amount, f"Delete some of its servers, or run {command(*words)}.")


def _over_class_limits(fleet: Fleet, scheduler: Scheduler, request: BootRequest, project: Project) -> Iterator[Limit]:
    is_unified = "UnifiedLimits" in (scheduler.option(Service.API, "driver") or "")
    if scheduler.has_read(Service.API) and not is_unified:
        return
    counts_aliases = features.LIMITS_ON_ALIASES.is_in(scheduler.release)
    amounts: Counter[str] = Counter()
    for want in fleet.wants(request.flavor):
        if (want.attachment is AttachmentType.MDEV or counts_aliases) and (name := class_in_placement(fleet, want)):
            amounts[name] += want.count
    is_zero_by_default = is_unified and not features.UNREGISTERED_LIMITS.is_in(scheduler.release)
    for name, amount in amounts.items():
        quota = project.class_limits.get(name, Quota(0 if is_zero_by_default else -1, 0))
        if 0 <= quota.limit < quota.used + amount:
            fix = f"Raise the limit class:{name} in Keystone to {quota.used + amount} or more, or register one."
            yield _limit(project, name, quota, amount, fix)


def _limit(project: Project, name: str, quota: Quota, amount: int, fix: str) -> Limit:
    text = f"The project {project.name} uses {quota.used} of its {quota.limit} {name}, and the server needs {amount}."
    return Limit(Cause.QUOTA, 0, text, fix)
