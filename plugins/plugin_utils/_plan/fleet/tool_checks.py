"""What a plan asks of a tool that cannot set it, or would not keep it."""

from __future__ import annotations

from collections.abc import Iterable, Iterator, Mapping

from ....module_utils._model.errors import GpuError
from ....module_utils._model.nova import Service
from ....module_utils._model.wording import listing, some_hosts
from ..._deployers.tools import TOOLS, Setting, Tool
from ..._fleet.survey import Survey
from ..._nova.aliases import Alias, alias_pci_id, named_aliases
from ..._nova.filters import FLAVOR_AFFINITY
from ..._nova.names import VGPU, AttachmentType, provider_device
from ..host.plan import HostPlan
from .isolation import VARIABLE as ISOLATE
from .scope import FleetPool, PlanScope

_HOSTS_SHOWN = 10


def refuse_what_tools_lack(scope: PlanScope, *, through_placement: bool, isolates: bool) -> None:
    """A host would wait for such a setting for ever."""
    refusals = [
        f"{host.survey.name}: {text}{_advice_on_limit(scope, tool)}"
        for host in scope.hosts
        if (tool := host.survey.tool) and (text := next(_refusals(scope, host, tool, through_placement), None))
    ]
    if isolates and (tool := scope.tool_of_control_plane):
        refusals.append(f"{ISOLATE} needs {FLAVOR_AFFINITY}, and {tool.title} cannot set enabled_filters. Unset it.")
    if refusals:
        raise GpuError("\n".join(refusals[:_HOSTS_SHOWN]))


def _advice_on_limit(scope: PlanScope, tool: Tool) -> str:
    """Only the hosts in the run can show that the operator gives the setting in another way."""
    if not scope.unseen_computes:
        return ""
    return f" If other hosts under {tool.title} have that setting from a file of your own, add one of them to --limit."


def _refusals(scope: PlanScope, host: HostPlan, tool: Tool, through_placement: bool) -> Iterator[str]:
    pooled = {name for card in host.cards if not card.trouble for name in card.layout.pools}
    for entry in scope.pools if scope.limits.lacks(tool, Setting.MDEV_CLASS) else ():
        if entry.pool.name in pooled and (resource_class := _mdev_class(scope, entry)):
            yield (
                f"pool {entry.pool.name} has the class {resource_class}, but {tool.title} cannot set mdev_class, so "
                f"these cards can only be VGPU. {_advice_on_class(scope, resource_class)}"
            )
    for share in host.shares:
        name, is_pci = share.pool.name, share.attachment is AttachmentType.PCI
        if is_pci and through_placement and scope.limits.lacks(tool, Setting.REPORT_IN_PLACEMENT):
            yield (
                f"the scheduler looks for the cards of pool {name} in Placement, but {tool.title} cannot set "
                "report_in_placement, so it would never find them. Leave this host out of the pool, or set that "
                "option in a file of your own in /etc/nova/nova.conf.d."
            )
        if share.pool.machine_type and host.devices.machine_types and scope.limits.lacks(tool, Setting.MACHINE_TYPE):
            yield (
                f"pool {name} has machine_type, but {tool.title} cannot set hw_machine_type. "
                "Remove it, and set hw_machine_type=q35 on the images."
            )


def _mdev_class(scope: PlanScope, entry: FleetPool) -> str | None:
    """The class other than VGPU that its mdevs have. Other hosts tell it while a card still hides its types."""
    classes = [share.resource_class for share in entry.shares if share.attachment is AttachmentType.MDEV]
    for provider in () if entry.shares else scope.other_providers:
        if (device := provider_device(provider)) and device[0] is AttachmentType.MDEV:
            classes += provider.inventories.keys() & {entry.pool.resource_class}
    return next((name for name in classes if name != VGPU), None)


def _advice_on_class(scope: PlanScope, resource_class: str) -> str:
    owners = (each for request, each in scope.owners.items() if request.resource_class == resource_class)
    if asking := next(owners, None):
        return f"Give them a pool of their own, because {asking[0].description} needs the class whenever it moves."
    return "Give the pool `resource_class: VGPU` on all hosts, or give these cards a pool of their own."


def refuse_aliases_without_ids(scope: PlanScope, aliases: Mapping[str, Alias]) -> None:
    """Where all hypervisors get the API's aliases, such an alias would stop those that have no drop-in."""
    if not (tool := scope.tool_of_control_plane):
        return
    defined = [alias for host in scope.hosts for alias in named_aliases(host.lines.settings.aliases)]
    if names := [name for name, alias in aliases.items() if not alias_pci_id(alias) and alias not in defined]:
        raise GpuError(
            f"The alias {listing(names)} would have no ids, because its pool has cards of several models. "
            f"{tool.title} gives it to every hypervisor, and nova-compute refuses it without pci_in_placement. "
            "Make one pool for each model."
        )


def tool_warnings(scope: PlanScope, changing: Iterable[Survey], *, needs_placement_limits: bool) -> Iterator[str]:
    """`changing` are the compute hosts that get new settings."""
    tools = (scope.tool_of_control_plane, *(each.tool for each in scope.controllers if each.configs(Service.PLACEMENT)))
    lacking = next((tool for tool in tools if scope.limits.lacks(tool, Setting.PLACEMENT_LIMITS)), None)
    if needs_placement_limits and lacking:
        yield (
            f"The largest flavors can make Placement very slow, and {lacking.title} cannot set "
            "max_allocation_candidates, which prevents that. Give those flavors fewer GPUs."
        )
    surveys = (*(host.survey for host in scope.hosts), *scope.controllers)
    if named := next((each for each in surveys if each.deployer_dir and each.named_deployer in TOOLS), None):
        yield f"gpu_nova_deployer_dir is not used under {named.named_deployer}. The settings are in the report folder."
    if stacked := [survey.name for survey in changing if _is_devstack(survey)]:
        yield (
            f"DevStack runs Nova on {some_hosts(stacked)}, and stack.sh writes Nova's files anew. "
            "Run provision again after each stack.sh, or copy the settings from the report into local.conf."
        )


def _is_devstack(survey: Survey) -> bool:
    return any((config.unit or "").startswith("devstack@") for config in survey.nova.services)
