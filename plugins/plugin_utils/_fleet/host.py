"""Any host of the inventory, as far as Nova's settings go."""

from __future__ import annotations

from functools import cached_property
from typing import TYPE_CHECKING

from ...module_utils._model.nova import NovaHost, Service, ServiceConfig
from ...module_utils._model.release import NEWEST, Release, parse_release
from .._deployers.tools import TOOLS, Setting, Tool
from .._nova.aliases import aliases_by_name
from .snapshot import HostRecord
from .survey import Survey, deployer_in_charge
from .unknown import Unknown

if TYPE_CHECKING:
    from .fleet import Fleet


class Host:
    def __init__(self, record: HostRecord, fleet: Fleet) -> None:
        self.record, self.name = record, record.name
        self._alias_names: dict[Service, set[str]] = {}
        self.fleet, self.cloud = fleet, fleet.cloud

    @property
    def nova(self) -> NovaHost:
        if self.record.nova is None:
            raise self._unread()
        return self.record.nova

    @cached_property
    def release(self) -> Release:
        """The newest where it is not known, as in the planner."""
        return parse_release(self.nova.version) if self.nova.version else NEWEST

    @cached_property
    def deployer(self) -> str:
        return deployer_in_charge(self.record.deployer, self.nova)

    @property
    def tool(self) -> Tool | None:
        return TOOLS.get(self.deployer)

    def cannot_set(self, setting: Setting) -> bool:
        return self.fleet.tool_limits.lacks(self.tool, setting)

    def config(self, service: Service) -> ServiceConfig | None:
        """None where the service is not installed."""
        config = self.nova.config(service)
        if config and config.error:
            raise Unknown(f"Nova's settings could not be read. {config.error}")
        return config

    @property
    def configs(self) -> list[ServiceConfig]:
        """Those of all its services that could be read."""
        return [config for config in self.nova.services if not config.error]

    def alias_names(self, config: ServiceConfig) -> set[str]:
        if config.service not in self._alias_names:
            self._alias_names[config.service] = set(aliases_by_name(config.settings.aliases))
        return self._alias_names[config.service]

    def require_all_configs(self) -> None:
        if not [self.config(config.service) for config in self.nova.services]:
            raise Unknown("No service of Nova's was found. Name its files in gpu_nova_config_files.")

    def require_release(self) -> None:
        if not self.nova.version:
            raise Unknown("Nova's release is not known, so the newest was assumed. Set gpu_nova_version.")

    @cached_property
    def survey(self) -> Survey:
        """The host as the planner takes it."""
        record = self.record
        return Survey(self.name, True, record.pools or [], record.facts, self.nova, record.deployer)

    def _unread(self) -> Unknown:
        return Unknown("The host could not be read." if self.record.in_run else "The host is outside this run.")
