"""What the operator has declared for one host. What was observed there is its HostRecord."""

from __future__ import annotations

from dataclasses import dataclass
from typing import Any

from .._deployers.calling import CallOptions
from .moves import Move


@dataclass(frozen=True, kw_only=True)
class HostConfig:
    # These stay as typed, because the planner checks them with the host's facts at hand.
    pools: Any = None
    quarantine: Any = None
    reinstate: Any = None
    host_options: dict[str, Any] | None = None
    vgpu_definitions: Any = None  # those of stackhpc.linux.vgpu, for adopt
    drain_moves: tuple[Move, ...] | None = None  # None where gpu_drain_moves is not set

    deployer: str = ""
    deployer_dir: str = ""
    deployer_host: str = ""
    deployer_args: str = ""
    hides_passwords_in_args: bool = False  # whether they are written for runs that call the deployer
    call_options: CallOptions | None = None  # None unless the run calls the deployer
    node_set: str = ""
    node_set_service: str = ""

    # For these, None leaves the choice to each module.
    libvirt_uri: str | None = None
    nova_version: str | None = None
    nova_config_files: Any = None
    timeout: int | None = None
    reboot_timeout: int | None = None
    drain_timeout: int | None = None
