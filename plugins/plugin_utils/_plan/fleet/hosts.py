"""Planning every compute host of a run, so that the refusals of all hosts are known together."""

from __future__ import annotations

from dataclasses import dataclass, field

from ....module_utils._model.cloud import CloudFacts, Provider, find_root
from ....module_utils._model.errors import GpuError
from ....module_utils._model.nova import Service
from ....module_utils._model.wording import listing
from ..._fleet.servers import Servers, known_servers
from ..._nova.names import AttachmentType
from ..host.assigned_host import AssignedHost, assign_host
from ..host.plan import HostPlan, plan_assigned_host
from ..host.pool_classes import pool_classes
from .machines import refuse_machines_listed_twice
from .request import Request
from .scope import about, pci_in_placement_on

_SILENT_CELL = (
    "Its cell of Nova does not answer, so its servers are unknown and nothing changes here. "
    "Check that cell's database, and run again."
)


@dataclass
class PlannedHosts:
    servers: Servers
    plans: list[HostPlan] = field(default_factory=list)
    kept_classes: dict[str, str] = field(default_factory=dict)  # by pool
    plain_classes: dict[str, str] = field(default_factory=dict)  # by pool, why it has VGPU without asking for it
    refusals: dict[str, str] = field(default_factory=dict)  # by host, why it has no plan
    postponed: dict[str, str] = field(default_factory=dict)  # by host, why it cannot be planned now


def plan_hosts(request: Request) -> PlannedHosts:
    result = PlannedHosts(known_servers(request.cloud, request.surveys))
    assigned = _assign_hosts(request, result)
    refuse_machines_listed_twice(assigned)
    classes = pool_classes(assigned, _providers_elsewhere(request, assigned))
    result.kept_classes, result.plain_classes = classes.by_pool, classes.reasons_for_plain
    for host in assigned:
        try:
            with about(host.survey.name):
                plan = plan_assigned_host(host, result.kept_classes, request.cloud.flavors if request.cloud else ())
                _check_cloud_access(plan, request)
                result.plans.append(plan)
        except GpuError as error:
            result.refusals[host.survey.name] = str(error)
    names = (survey.name for survey in request.surveys)
    result.refusals = {name: result.refusals[name] for name in names if name in result.refusals}
    return result


def _providers_elsewhere(request: Request, assigned: list[AssignedHost]) -> list[Provider]:
    seen = {host.root.uuid for host in assigned if host.root}
    return [each for each in request.cloud.providers if each.root_uuid not in seen] if request.cloud else []


def _assign_hosts(request: Request, result: PlannedHosts) -> list[AssignedHost]:
    cloud = request.cloud or CloudFacts()
    pci_in_placement = pci_in_placement_on([survey for survey in request.surveys if survey.name in request.controllers])
    assigned = []
    for survey in request.surveys:
        if survey.facts is None:
            continue
        try:
            with about(survey.name):
                root = find_root(cloud, survey.nova.compute_id, survey.host_names)
                if root and cloud.is_silent(root):
                    result.postponed[survey.name] = _SILENT_CELL
                    continue
                providers = cloud.children[root.uuid] if root else ()
                assigned.append(
                    assign_host(
                        survey, survey.facts, root, providers, servers=result.servers, pci_in_placement=pci_in_placement
                    )
                )
        except GpuError as error:
            result.refusals[survey.name] = str(error)
    return assigned


def _check_cloud_access(host: HostPlan, request: Request) -> None:
    """With its settings gone and its provider left, Nova boots a guest with no GPU."""
    in_placement = [
        offer for offer in host.withdrawal.offers if offer.attachment is AttachmentType.MDEV or host.now.reports_pci
    ]
    if in_placement and request.cloud is None:
        raise GpuError(f"{in_placement[0].address} must be withdrawn from Placement first. Set gpu_cloud.")
    compute = host.survey.nova.config(Service.COMPUTE)
    if request.cloud and not host.root and compute and compute.running:
        node = host.survey.nova.compute_id or listing(host.survey.host_names, "or")
        raise GpuError(
            f"nova-compute runs here, but Placement has no compute node {node}. "
            "Check that gpu_cloud is this host's cloud and region."
        )
