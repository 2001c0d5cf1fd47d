"""What a deployer is asked to give one host, and the files that it is asked in."""

from __future__ import annotations

from collections.abc import Callable
from dataclasses import dataclass
from typing import Protocol

from ...module_utils._model.nova import OPENSTACK_HELM, NovaChange, OptionLine, Service, Settings

KOLLA = "kolla"
KAYOBE = "kayobe"
OSISM = "osism"
OPENSTACK_ANSIBLE = "openstack_ansible"
EDPM = "edpm"
ATMOSPHERE = "atmosphere"
KOLLA_DEPLOYERS = (KOLLA, KAYOBE, OSISM)  # Kolla-Ansible, and those that call it
CHART_DEPLOYERS = (OPENSTACK_HELM, ATMOSPHERE)
INPUT_DEPLOYERS = (*KOLLA_DEPLOYERS, OPENSTACK_ANSIBLE, EDPM, *CHART_DEPLOYERS)

Files = dict[str, str]  # text by path, relative to the deployer's folder
Warn = Callable[[str], None]


@dataclass(frozen=True)
class Destination:
    deployer: str
    folder: str
    name: str  # the deployer's name for the host, or for a RHOSO compute its node set
    arguments: str = ""  # the operator's additions to the command
    node_set_service: str = ""  # the OpenStackDataPlaneService that installs Nova on a RHOSO compute


@dataclass(frozen=True)
class Running:
    """What one of the host's services has now."""

    service: Service
    settings: Settings
    lines: tuple[OptionLine, ...] = ()
    files: tuple[str, ...] = ()


@dataclass(frozen=True)
class DeployerChange:
    destination: Destination
    major: int
    change: NovaChange
    services: tuple[Running, ...]
    partial: bool = False  # hosts outside this run may need what the inputs hold
    drops_block: bool = False  # the host leaves, and its nova-compute offers nothing any more
    major_is_assumed: bool = False  # no Nova tells it, as on a host with only Placement


class Inputs(Protocol):
    def read(self, path: str) -> str | None: ...

    def glob(self, pattern: str) -> list[str]: ...

    def require_unshared(self, path: str) -> None: ...
