"""What the roles gathered about one host: the planner's input."""

from __future__ import annotations

from dataclasses import dataclass, field
from functools import cached_property
from typing import Any

from ...module_utils._model.errors import GpuError
from ...module_utils._model.hardware import HostFacts
from ...module_utils._model.nova import NovaHost, Service, ServiceConfig, Settings
from ...module_utils._model.release import NEWEST, Release, parse_release
from ...module_utils._model.wording import suggest

PACKAGES = "packages"
FILES = "files"
CONTROL_SERVICES = (Service.API, Service.SCHEDULER, Service.CONDUCTOR)
CONTROLLER_SERVICES = (*CONTROL_SERVICES, Service.PLACEMENT)


@dataclass(frozen=True)
class Survey:
    name: str  # in the inventory
    in_play: bool = True  # False for a controller outside --limit, which is read and never written
    pools: Any = None  # as typed
    facts: HostFacts | None = None  # for a compute host
    nova: NovaHost = field(default_factory=NovaHost)
    deployer: str | None = None  # as typed

    @cached_property
    def release(self) -> Release:
        return parse_release(self.nova.version) if self.nova.version else NEWEST

    @property
    def host_names(self) -> list[str]:
        """What Nova may call this host. The inventory's name is the operator's own, and could be another host's."""
        names = (self.facts.libvirt.hostname, self.facts.hostname) if self.facts else ()
        return list(dict.fromkeys(filter(None, names)))

    @property
    def writes_nova(self) -> bool:
        """Whether the collection edits Nova's files here, or only renders them for someone else to apply."""
        deployer = (self.deployer or "").strip().lower()
        if deployer not in ("", PACKAGES, FILES):
            raise GpuError(f"gpu_nova_deployer is {self.deployer}. {suggest(deployer, (PACKAGES, FILES))}")
        return deployer == PACKAGES or (not deployer and self.nova.deployer in (None, PACKAGES))

    def settings(self, service: Service) -> Settings:
        config = self.nova.config(service)
        if config and config.error:
            raise GpuError(f"the settings of {service.value} cannot be read: {config.error}")
        return config.settings if config else Settings()

    def configs(self, *services: Service) -> list[ServiceConfig]:
        return [config for config in self.nova.services if config.service in services]
