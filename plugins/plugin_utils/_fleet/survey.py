"""One host as the planner takes it: what was observed there, joined with what is declared for it."""

from __future__ import annotations

import re
from dataclasses import dataclass, field
from functools import cached_property
from typing import Any

from ...module_utils._model.errors import GpuError
from ...module_utils._model.hardware import HostFacts
from ...module_utils._model.nova import NEVER_EDITED, PACKAGES, SUNBEAM, NovaHost, Service, ServiceConfig, Settings
from ...module_utils._model.release import NEWEST, Release, parse_release
from ...module_utils._model.wording import suggest
from .._config.host_config import HostConfig
from .._deployers.calling import CallOptions
from .._deployers.change import EDPM, INPUT_DEPLOYERS, KOLLA, Destination
from .._deployers.tools import TOOLS, Tool
from .snapshot import HostRecord

FILES = "files"
CONTROL_SERVICES = (Service.API, Service.SCHEDULER, Service.CONDUCTOR)
CONTROLLER_SERVICES = (*CONTROL_SERVICES, Service.PLACEMENT)
_BY_PRODUCT_NAME = {"kolla_ansible": KOLLA, "rhoso": EDPM}


@dataclass(frozen=True)
class Survey:
    name: str  # in the inventory
    in_play: bool = True  # False for a controller outside --limit, which is read and never written
    pools: Any = None  # as typed
    facts: HostFacts | None = None  # for a compute host
    nova: NovaHost = field(default_factory=NovaHost)
    deployer: str | None = None  # as typed
    deployer_dir: str = ""
    deployer_host: str = ""  # the deployer's name for it, where that is not the inventory's
    deployer_args: str = ""
    node_set: str = ""  # of a RHOSO compute
    node_set_hosts: tuple[str, ...] = ()  # also those outside this run
    quarantine: Any = None  # as typed
    reinstate: Any = None  # as typed
    quarantine_only: bool = False
    dead_cards: tuple[str, ...] | None = None  # those that such a run may take out; by default all
    faulty_cards: dict[str, str] = field(default_factory=dict)  # those that a repair takes out, with the reasons
    host_options: dict[str, Any] | None = None  # as typed; without them, the host is planned as it is
    is_leaving: bool = False  # whether it gives up all its pools' cards
    call_options: CallOptions | None = None  # None unless the run calls the deployer
    node_set_service: str = ""

    @cached_property
    def release(self) -> Release:
        return parse_release(self.nova.version) if self.nova.version else NEWEST

    @property
    def has_no_pools(self) -> bool:
        """Whether the run takes cards out of scheduling or returns them, and does no more."""
        return self.quarantine_only or bool(self.reinstate and not self.pools)

    @property
    def host_names(self) -> list[str]:
        """What Nova may call this host. The inventory's name is the operator's own, and could be another host's."""
        names = (self.facts.libvirt.hostname, self.facts.hostname) if self.facts else ()
        return list(dict.fromkeys(filter(None, names)))

    @property
    def named_deployer(self) -> str:
        deployer, choices = _deployer_name(self.deployer), (PACKAGES, FILES, *INPUT_DEPLOYERS, *TOOLS)
        if deployer and deployer not in choices:
            raise GpuError(f"gpu_nova_deployer is {self.deployer}. {suggest(deployer, choices)}")
        return deployer

    @property
    def tool(self) -> Tool | None:
        return TOOLS.get(deployer_in_charge(self.deployer, self.nova))

    @property
    def writes_nova(self) -> bool:
        """Whether the collection edits Nova's files here, or only renders them for someone else to apply."""
        if self.nova.deployer in NEVER_EDITED:
            return False
        return (self.named_deployer or self.nova.deployer or PACKAGES) == PACKAGES

    @property
    def overrules_detection(self) -> bool:
        """Whether the operator has named `packages` where another tool has left its traces, as Packstack does."""
        return self.writes_nova and self.nova.deployer not in (None, PACKAGES, KOLLA, EDPM)

    @property
    def restarts_compute(self) -> bool:
        """Files that the operator names are edited also for a process that no known unit runs."""
        compute = self.nova.config(Service.COMPUTE)
        return self.writes_nova and not (compute and compute.without_unit)

    @cached_property
    def destination(self) -> Destination | None:
        """Where the deployer's inputs are written. Detection alone is never enough for that."""
        if self.named_deployer not in INPUT_DEPLOYERS or not self.deployer_dir:
            return None
        variable, name = "gpu_nova_deployer_host", self.deployer_host or self.name
        if self.named_deployer == EDPM and self.facts:
            variable, name = "gpu_nova_node_set", self.node_set
        # It goes into paths, and into comments that Jinja reads.
        if not re.fullmatch(r"\w[\w.-]{0,199}", name):
            raise GpuError(f"{variable} is {name!r}. Set it to the name that {self.named_deployer} uses.")
        if name == "all" and variable == "gpu_nova_deployer_host":
            raise GpuError(f"{variable} is all, so the deployer would restart every host. Give this host's own name.")
        return Destination(self.named_deployer, self.deployer_dir, name, self.deployer_args, self.node_set_service)

    def settings(self, service: Service) -> Settings:
        """Where several units run the service, those of the first."""
        configs = self.configs(service)
        if error := next(filter(None, (config.error for config in configs)), None):
            raise GpuError(f"the settings of {service.value} cannot be read: {error}")
        return configs[0].settings if configs else Settings()

    def configs(self, *services: Service) -> list[ServiceConfig]:
        return [config for config in self.nova.services if config.service in services]


def _deployer_name(typed: str | None) -> str:
    """People also write the product's own name, such as Kolla-Ansible."""
    name = re.sub(r"[\s-]+", "_", (typed or "").strip().lower())
    return _BY_PRODUCT_NAME.get(name, name)


def deployer_in_charge(typed: str | None, nova: NovaHost) -> str:
    """What writes Nova's files. One that was detected says more than the name `files`, and Sunbeam uses Juju too."""
    named, detected = _deployer_name(typed), nova.deployer or PACKAGES
    if named in INPUT_DEPLOYERS or (named == PACKAGES and detected not in NEVER_EDITED):
        return named
    if named in TOOLS and detected != SUNBEAM:
        return named
    return FILES if (named, detected) == (FILES, PACKAGES) else detected


def survey_of(
    record: HostRecord,
    config: HostConfig,
    *,
    dead_cards: tuple[str, ...] | None = None,
    faulty_cards: dict[str, str] | None = None,
    is_leaving: bool = False,
) -> Survey:
    """With `dead_cards`, the run only takes cards out of scheduling."""
    return Survey(
        name=record.name,
        in_play=record.in_run,
        pools=config.pools or [],
        facts=record.facts if record.is_compute else None,
        nova=record.nova or NovaHost(),
        deployer=config.deployer,
        deployer_dir=config.deployer_dir,
        deployer_host=config.deployer_host,
        deployer_args=config.deployer_args,
        node_set=config.node_set,
        node_set_service=config.node_set_service,
        call_options=config.call_options,
        quarantine=config.quarantine,
        reinstate=config.reinstate,
        quarantine_only=dead_cards is not None,
        dead_cards=dead_cards,
        faulty_cards=faulty_cards or {},
        host_options=config.host_options,
        is_leaving=is_leaving and record.is_compute and record.in_run,
    )
