"""Reading a host's own variables, once for the whole run."""

from __future__ import annotations

from collections.abc import Callable
from typing import Any

from .._config.host_config import HostConfig
from .._deployers.calling import DEFAULT_SECONDS, CallOptions
from .agreement import is_blank
from .host_variables import CALLING, OF_EACH_HOST

Reader = Callable[[str], Any]

_BY_NAME = {variable.name: variable for variable in OF_EACH_HOST}
_HOST_OPTIONS = (
    *("reboot", "reboot_with_guests", "allow_unsafe_interrupts"),
    *("driver", "driver_checksum", "driver_version", "driver_signing_key", "driver_signing_cert"),
)


def read_host_config(read: Reader, job: str, *, is_compute: bool) -> HostConfig:
    """A variable that the job does not use is not read, so that a mistake in it holds up nothing."""

    def typed(name: str) -> Any:
        value = read(name) if job in _BY_NAME[name].jobs else None
        return None if is_blank(value) else value

    def parsed(name: str) -> Any:
        value = typed(name)
        return None if value is None else _BY_NAME[name].parse(name, value)

    call_options = CallOptions(
        program=parsed("gpu_nova_deployer_program"), seconds=parsed("gpu_nova_deployer_timeout") or DEFAULT_SECONDS
    )
    asks_for_calls = bool(parsed("gpu_nova_deployer_apply"))
    sets_up_host = is_compute and job in _BY_NAME["gpu_host_reboot_timeout"].jobs
    return HostConfig(
        pools=read("gpu_pools") if is_compute else None,
        quarantine=typed("gpu_quarantine") if is_compute else None,
        reinstate=read("__gpu_plan_reinstate") if sets_up_host else None,
        host_options={name: read(f"gpu_host_{name}") for name in _HOST_OPTIONS} if sets_up_host else None,
        vgpu_definitions=(read("vgpu_definitions") or read("vgpu_mig_definitions")) if job == "adopt" else None,
        drain_moves=parsed("gpu_drain_moves"),
        drain_timeout=parsed("gpu_drain_timeout"),
        deployer=parsed("gpu_nova_deployer") or "",
        deployer_dir=parsed("gpu_nova_deployer_dir") or "",
        deployer_host=parsed("gpu_nova_deployer_host") or "",
        deployer_args=parsed("gpu_nova_deployer_args") or "",
        hides_passwords_in_args=asks_for_calls,
        call_options=call_options if asks_for_calls and job in CALLING else None,
        node_set=parsed("gpu_nova_node_set") or "",
        node_set_service=parsed("gpu_nova_node_set_service") or "",
        libvirt_uri=parsed("gpu_libvirt_uri"),
        nova_version=parsed("gpu_nova_version"),
        nova_config_files=typed("gpu_nova_config_files") or None,
        timeout=parsed("gpu_timeout"),
        reboot_timeout=parsed("gpu_host_reboot_timeout"),
    )
