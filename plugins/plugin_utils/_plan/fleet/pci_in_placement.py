"""Whether PCI devices are scheduled through Placement. Reporting cannot be undone, and it affects every alias."""

from __future__ import annotations

from collections.abc import Iterator
from dataclasses import dataclass

from ansible.module_utils.parsing.convert_bool import boolean

from ....module_utils._model.errors import GpuError
from ....module_utils._model.nova import Service
from ....module_utils._model.wording import listing
from ..._config.pools import CLASS_PREFIX
from ..._deployers.kolla.block_lines import UNUSED_ALIAS
from ..._deployers.tools import Setting
from ..._fleet.survey import CONTROL_SERVICES
from ..._nova import features
from ..._nova.aliases import alias_class, named_aliases
from ..._nova.device_spec import valid_specs
from ..._nova.names import AttachmentType
from ..._nova.offers import Offer
from ..host.plan import HostPlan
from ..host.unseen_nova import is_unseen
from .scope import PlanScope, about
from .stranding import strandings

VARIABLE = "gpu_nova_pci_in_placement"


@dataclass(frozen=True)
class Scheduling:
    through_placement: bool
    why_not: str = ""
    may_yield: bool = False  # `auto` chose it, and it is not on yet

    def require(self, need: str) -> None:
        if not self.through_placement:
            raise GpuError(f"{need} needs PCI in Placement, which stays off because {self.why_not}.")


def decide(scope: PlanScope, typed: object) -> Scheduling:
    wanted = _parse(typed)
    if not wanted and not any(host.uses(AttachmentType.PCI) for host in scope.hosts):
        return Scheduling(False, "no pool uses it")
    already = bool(scope.tool_of_control_plane) or any(
        config.settings.pci_in_placement for each in scope.controllers for config in each.configs(*CONTROL_SERVICES)
    )
    if wanted is False and already:
        raise GpuError(f"{VARIABLE} is false, but the controllers have pci_in_placement on. Set it to auto.")
    if wanted is False:
        return Scheduling(False, f"{VARIABLE} is false")
    if wanted and not already and scope.unseen_computes:
        raise GpuError(
            f"{VARIABLE} is true, but every compute must report its devices first, and this run does not cover "
            f"{listing(scope.unseen_computes[:5])}. Run on all hosts."
        )
    if not wanted and not already and (reason := next(_tools_against(scope), None)):
        return Scheduling(False, reason)
    if not wanted and not already and (reason := next(_reasons_against(scope), None)):
        return Scheduling(False, f"{reason}. If that is acceptable, set {VARIABLE}: true")
    for survey in (*scope.controllers, *(host.survey for host in scope.hosts if reports(host))):
        with about(survey.name):
            features.PCI_IN_PLACEMENT.require(survey.release)
            if not already and survey.tool and scope.limits.lacks(survey.tool, Setting.PCI_IN_PLACEMENT):
                raise GpuError(f"{VARIABLE} is true, but {survey.tool.title} cannot turn that on. Set it to auto.")
    return Scheduling(True, may_yield=not (wanted or already))


def reports(host: HostPlan) -> bool:
    """Whether the host has devices that would be lost to the scheduler unless it reports them."""
    has_held_cards = any(offer.attachment is AttachmentType.PCI for offer in host.withdrawal.untouched)
    return host.uses(AttachmentType.PCI) or has_held_cards or bool(foreign_offers(host))


def _parse(typed: object) -> bool | None:
    try:
        return None if str(typed).strip().lower() == "auto" else bool(boolean(typed))
    except TypeError:
        raise GpuError(f"{VARIABLE} is {typed}. Use auto, true or false.") from None


def foreign_offers(host: HostPlan) -> list[Offer]:
    """The PCI devices that it offers outside the pools, other than Neutron's."""
    foreign = (offer for offer in host.lines.staying(AttachmentType.PCI) if offer not in host.withdrawal.untouched)
    return [offer for offer in foreign if offer.spec and not offer.spec.is_neutrons]


def _has_devname(host: HostPlan) -> bool:
    return any(spec.entry.get("devname") for spec in valid_specs(host.lines.settings.device_specs))


def _tools_against(scope: PlanScope) -> Iterator[str]:
    for survey in (*scope.controllers, *(host.survey for host in scope.hosts)):
        if survey.tool and Setting.PCI_IN_PLACEMENT in survey.tool.cannot_set:
            yield f"{survey.tool.title} writes the settings of {survey.name}, and has no option for that"


def _reasons_against(scope: PlanScope) -> Iterator[str]:
    if not scope.is_whole:
        yield f"this run does not cover {listing([*scope.unseen_computes, *scope.unseen_controllers][:5])}"
    if not any(survey.configs(Service.API) for survey in scope.controllers):
        yield "no controller in the inventory shows which aliases the cloud has"
    for survey in (*scope.controllers, *(host.survey for host in scope.hosts)):
        if not features.PCI_IN_PLACEMENT.is_in(survey.release):
            yield f"{survey.name} runs Nova {survey.release}"
    for host in filter(is_unseen, scope.hosts):
        yield f"nova-compute was not found on {host.survey.name}"
    yield from _what_would_be_caught(scope)
    already_stranded = [stranding.owners for stranding in strandings(scope, {}, turns_placement_on=False)]
    for stranding in strandings(scope, {}, turns_placement_on=True):
        if stranding.owners not in already_stranded:
            yield f"it would strand {stranding.servers}"


def _what_would_be_caught(scope: PlanScope) -> Iterator[str]:
    classes = {entry.pool.resource_class for entry in scope.pools if not entry.pool.absent}
    on_computes = [alias for host in scope.hosts for alias in named_aliases(host.lines.settings.aliases)]
    for alias in (*scope.api_aliases, *on_computes):
        # That of a former pool goes in this run.
        is_left_over = alias_class(alias).startswith(CLASS_PREFIX) and alias_class(alias) not in classes
        is_left_over &= alias["name"] not in scope.aliases_in_use
        is_ours = scope.is_alias_of_a_pool(alias["name"]) or alias["name"].startswith(UNUSED_ALIAS)
        if not is_ours and not is_left_over:
            yield f"it would change what the alias {alias['name']}, which is no pool's, can get"
    for host in scope.hosts:
        if offers := foreign_offers(host):
            yield f"it would also report {offers[0].address} on {host.survey.name}, which is in no pool"
        if host.uses(AttachmentType.PCI) and _has_devname(host):
            yield f"a device_spec on {host.survey.name} has a devname"
    seen = {host.root.uuid for host in scope.hosts if host.root}
    strangers = [node.hostname for node in (scope.cloud.hypervisors if scope.cloud else ()) if node.uuid not in seen]
    if strangers and scope.api_aliases:
        yield f"{strangers[0]} is not in the inventory, and may serve the alias {scope.api_aliases[0]['name']}"
