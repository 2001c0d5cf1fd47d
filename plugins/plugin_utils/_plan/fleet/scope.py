"""The fleet as far as this run can see it."""

from __future__ import annotations

import contextlib
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, field
from functools import cached_property

from ....module_utils._model.cloud import CloudFacts, Flavor, Provider
from ....module_utils._model.errors import GpuError
from ....module_utils._model.nova import Service
from ..._config.pools import Pool
from ..._deployers.tools import Tool, ToolLimits
from ..._fleet.servers import Owners, Servers
from ..._fleet.survey import CONTROL_SERVICES, Survey
from ..._nova import features
from ..._nova.aliases import ALIAS_SPEC, Alias, alias_requests, named_aliases
from ..._nova.names import AttachmentType, provider_device
from ..host.plan import HostPlan
from ..host.server_devices import all_owners
from ..host.shares import PoolShare


@contextlib.contextmanager
def about(host: str) -> Iterator[None]:
    """Put the host's name before an error."""
    try:
        yield
    except GpuError as error:
        raise GpuError(f"{host}: {error}", address=error.address) from None


def pci_in_placement_on(controllers: Sequence[Survey]) -> bool | None:
    """None where no controller could be read."""
    configs = [config for survey in controllers for config in survey.configs(*CONTROL_SERVICES) if not config.error]
    return any(config.settings.pci_in_placement for config in configs) if configs else None


@dataclass(frozen=True)
class FleetPool:
    """A pool, with its shares on all the hosts in scope."""

    pool: Pool
    shares_by_host: dict[str, list[PoolShare]]

    @cached_property
    def shares(self) -> list[PoolShare]:
        return [share for shares in self.shares_by_host.values() for share in shares]


@dataclass(frozen=True)
class PlanScope:
    hosts: Sequence[HostPlan]
    controllers: Sequence[Survey]
    cloud: CloudFacts | None
    unseen_computes: Sequence[str]  # outside --limit, or unreachable
    unseen_controllers: Sequence[str]
    servers: Servers = field(default_factory=Servers)

    @property
    def is_whole(self) -> bool:
        return not self.unseen_computes and not self.unseen_controllers

    @cached_property
    def pools(self) -> list[FleetPool]:
        """Where hosts declare a name differently, one that has cards for it speaks for it."""
        declared = [pool for host in self.hosts for pool in host.pools]
        by_name = {pool.name: FleetPool(pool, {}) for pool in sorted(declared, key=lambda pool: not pool.absent)}
        for host in self.hosts:
            for share in host.shares:
                if not by_name[share.pool.name].shares_by_host:
                    by_name[share.pool.name] = FleetPool(share.pool, {})
                by_name[share.pool.name].shares_by_host.setdefault(host.survey.name, []).append(share)
        return list(by_name.values())

    def is_alias_of_a_pool(self, name: str) -> bool:
        return any(entry.pool.has_alias(name) for entry in self.pools)

    @cached_property
    def api_aliases(self) -> list[Alias]:
        lines = {line: None for survey in self.controllers for line in survey.settings(Service.API).aliases}
        return named_aliases(lines)

    @cached_property
    def retired_aliases(self) -> set[str]:
        """Those of pools that were removed or turned into mdevs."""
        # Guests that are still on a pool's cards need its alias in order to move.
        draining = {name for host in self.hosts for card in host.held_cards for name in card.layout.pools}
        return {
            entry.pool.alias
            for entry in self.pools
            if entry.pool.absent or (entry.shares and entry.shares[0].attachment is AttachmentType.MDEV)
        } - {entry.pool.alias for entry in self.pools if entry.pool.name in draining}

    @cached_property
    def other_flavors(self) -> list[Flavor]:
        """Those that no pool declares."""
        declared = {flavor.name for host in self.hosts for pool in host.pools for flavor in pool.flavors}
        return [flavor for flavor in (self.cloud.flavors if self.cloud else ()) if flavor.name not in declared]

    @cached_property
    def owners(self) -> Owners:
        return all_owners([(host.now, host.node) for host in self.hosts])

    @cached_property
    def aliases_of_servers(self) -> set[str]:
        return {request.alias for request in self.owners if request.alias}

    @cached_property
    def aliases_in_use(self) -> set[str]:
        """Those that a server or a flavor in no pool asks for. While some servers are unknown, any may be."""
        if self.cloud and self.cloud.silent_hosts:
            return set(self.servers.aliases)
        specs = (flavor.extra_specs.get(ALIAS_SPEC, "") for flavor in self.other_flavors)
        return self.aliases_of_servers | {name for spec in specs for name, _ in alias_requests(spec)}

    @cached_property
    def knows_pci_classes(self) -> bool:
        """Whether every Nova in scope accepts a resource class in an alias."""
        surveys = (*self.controllers, *(host.survey for host in self.hosts))
        return all(features.PCI_IN_PLACEMENT.is_in(survey.release) for survey in surveys)

    @cached_property
    def schedules_pci(self) -> bool:
        """Whether PCI devices are scheduled through Placement now. With no controller, a reporting host implies it."""
        setting = pci_in_placement_on(self.controllers)
        return any(host.now.reports_pci for host in self.hosts) if setting is None else setting

    @cached_property
    def limits(self) -> ToolLimits:
        return ToolLimits((*self.controllers, *(host.survey for host in self.hosts)))

    @cached_property
    def tool_of_control_plane(self) -> Tool | None:
        """The tool whose pods run the API and the scheduler, where no controller shows their settings."""
        tools = (host.survey.tool for host in self.hosts if host.now.reports_pci)
        tool = next((each for each in tools if each and each.runs_control_plane), None)
        return tool if pci_in_placement_on(self.controllers) is None else None

    @cached_property
    def other_providers(self) -> list[Provider]:
        """Nova's device providers on compute nodes that are not in scope."""
        seen = {host.root.uuid for host in self.hosts if host.root}
        providers = self.cloud.providers if self.cloud else ()
        return [provider for provider in providers if provider.root_uuid not in seen and provider_device(provider)]
