"""A real host and its cloud as the target of steps. The collection's modules do the work."""

from __future__ import annotations

import os
from collections.abc import Callable, Sequence
from typing import Any

from ansible import constants

from ...module_utils._cloud import aggregates, limit_changes, retirement
from ...module_utils._cloud.api import poll
from ...module_utils._model.cloud import ClassLimit
from ...module_utils._model.data import to_data
from ...module_utils._model.errors import GpuError
from ...module_utils._model.hardware import HostFacts
from ...module_utils._model.isolation import IsolationChange
from ...module_utils._model.layout import CardLayout, Mdev
from ...module_utils._model.maintenance import DRAIN_REASON
from ...module_utils._model.nova import Service
from ...module_utils._model.quarantine import Quarantined
from ...modules import (
    _release_orphans,
    gpu_cloud_info,
    gpu_flavor,
    nova_service_pause,
    nova_service_wait,
    placement_provider,
)
from .._config.host_config import HostConfig
from .._config.host_options import Driver
from .._deployers.calling import CallOptions
from .._deployers.change import DeployerChange
from .._provision.deployer_call import Surroundings, call_deployer, without_passwords_of
from .._provision.deployer_dir import write_inputs
from .._steps.target import ComputeService, FlavorEntry, NovaEdit, ProviderChange, ProviderState
from .driver_copy import DRIVER_COPY, driver_on_host
from .maintenance_target import AnsibleMaintenance
from .modules import Modules
from .run import Run
from .terminal import Terminal

_REBOOT_SECONDS = 1800
_CLOUD_SECONDS = 300
# sshd answers before the cards are restored and Nova has started.
_HAS_BOOTED = "systemctl is-system-running | grep -Ex 'running|degraded'"


class AnsibleTarget:
    def __init__(
        self, modules: Modules, run: Run, config: HostConfig, *, probe: Callable[[], HostFacts], terminal: Terminal
    ) -> None:
        self._modules, self._run, self._config, self._probe, self._terminal = modules, run, config, probe, terminal
        self.maintenance = AnsibleMaintenance(modules, run, config, probe)
        self.check_mode = modules.check_mode
        self.restarted: list[str] = []
        self.instructions: list[str] = []  # for the operator, on how to apply inputs that have changed

    def read_host(self) -> HostFacts:
        return self._probe()

    def set_up_kernel(self, *, iommu: bool | None, allow_unsafe_interrupts: bool | None) -> None:
        self._modules.on_host("gpu_kernel", iommu=iommu, allow_unsafe_interrupts=allow_unsafe_interrupts)

    def install_driver(self, driver: Driver) -> None:
        with driver_on_host(self._modules, driver):
            self._modules.on_host(
                "vgpu_host_driver",
                src=DRIVER_COPY,
                version=driver.version,
                signing_key=driver.signing_key,
                signing_cert=driver.signing_cert,
                libvirt_uri=self._config.libvirt_uri,
            )

    def install_boot_unit(self, planned_cards: Sequence[CardLayout]) -> None:
        self._modules.through_action("gpu_boot_unit", planned_cards=planned_cards or None)

    def reboot(self) -> None:
        self._modules.through_action(
            "ansible.builtin.reboot",
            msg="Rebooting to set up the GPUs",
            reboot_timeout=self._config.reboot_timeout or _REBOOT_SECONDS,
            test_command=_HAS_BOOTED,
        )
        self.restarted.append("the whole host")

    def lay_out_cards(self, layouts: Sequence[CardLayout]) -> None:
        self._modules.on_host("gpu_layout", cards=layouts, libvirt_uri=self._config.libvirt_uri)

    def record_module_ids(self, gpus: Sequence[str]) -> None:
        self._modules.on_host("_fabric", state="recorded", gpus=gpus, libvirt_uri=self._config.libvirt_uri)

    def split_board(self, gpus: Sequence[str], size: int) -> None:
        self._modules.on_host("_fabric", state="split", gpus=gpus, size=size, libvirt_uri=self._config.libvirt_uri)

    def release_board(self) -> None:
        self._modules.on_host("_fabric", state="absent", libvirt_uri=self._config.libvirt_uri)

    def create_mdevs(self, mdevs: Sequence[Mdev]) -> None:
        self._set_mdevs(mdevs, "present")

    def remove_mdevs(self, mdevs: Sequence[Mdev]) -> None:
        self._set_mdevs(mdevs, "absent")

    def _set_mdevs(self, mdevs: Sequence[Mdev], state: str) -> None:
        entries = [{**to_data(mdev), "state": state} for mdev in mdevs]
        self._modules.on_host("mdev", mdevs=entries, libvirt_uri=self._config.libvirt_uri)

    def record_quarantine(self, records: Sequence[Quarantined]) -> None:
        self._modules.on_host("_quarantine", add=records)

    def end_quarantine(self, addresses: Sequence[str]) -> None:
        self._modules.on_host("_quarantine", remove=addresses)

    def configure_nova(self, edit: NovaEdit) -> bool:
        change = {key: value for key, value in to_data(edit.change).items() if value}
        result = self._nova_gpu_config(
            edit.services, **change, restart_stale=edit.restart_stale or None, force=edit.force or None
        )
        return bool(result["restarted"])

    def restore_nova_compute(self) -> str | None:
        logged: str | None = self._nova_gpu_config([Service.COMPUTE], rollback=True).get("nova_error")
        return logged

    def _nova_gpu_config(self, services: Sequence[Service], **arguments: Any) -> dict[str, Any]:
        result = self._modules.on_host(
            "nova_gpu_config",
            services=services,
            config_files=self._config.nova_config_files,
            nova_version=self._config.nova_version,
            timeout=self._config.timeout,
            **arguments,
        )
        self.restarted += [Service(name).program for name in result["restarted"]]
        return result

    def reload_nova_compute(self) -> None:
        if not self.check_mode:
            self._modules.on_host("_nova_reload", nova_version=self._config.nova_version, timeout=self._config.timeout)

    def write_deployer_inputs(self, change: DeployerChange) -> None:
        written = write_inputs(change, check_mode=self.check_mode, show=self._terminal.show_line)
        self._modules.note({"changed": bool(written.diffs), "diff": written.diffs})
        if written.diffs:
            self.instructions.append(f"{without_passwords_of(self._config, written.instruction)}.")

    def call_deployer(self, changes: Sequence[DeployerChange], options: CallOptions) -> None:
        self._modules.note({"changed": True})
        if not self.check_mode:
            surroundings = Surroundings(environment=os.environ, has_log=bool(constants.DEFAULT_LOG_PATH))
            call_deployer(changes, options, surroundings, show=self._terminal.show_line)

    def disable_compute_service(self, service: ComputeService) -> None:
        self._modules.on_cloud(
            nova_service_pause, counts_as_change=False, host=service, temporary=True, timeout=self._config.timeout
        )

    def enable_compute_service(self, service: ComputeService, *, counts_as_change: bool) -> None:
        self._modules.on_cloud(
            nova_service_pause, counts_as_change=counts_as_change, host=service, state="resumed", temporary=True
        )

    def wait_for_heartbeat(self, service: ComputeService) -> None:
        self._modules.on_cloud(nova_service_wait, hosts=[service], fresh=True, timeout=self._config.timeout)

    def wait_for_cloud(self) -> None:
        errors: list[GpuError] = []

        def answers() -> bool:
            try:
                self._modules.on_cloud(gpu_cloud_info, gather=["providers", "hypervisors"])
            except GpuError as error:
                errors.append(error)
                return False
            return True

        if self._run.has_cloud and not poll(answers, _CLOUD_SECONDS, 5):
            raise GpuError(f"The host is back, but after {_CLOUD_SECONDS} s the cloud is not. {errors[-1]}")

    def change_providers(self, changes: Sequence[ProviderChange], *, temporary: bool = False) -> None:
        self._modules.on_cloud(
            placement_provider,
            providers=[_provider_entry(change) for change in changes],
            temporary=temporary,
            timeout=self._config.timeout,
        )

    def release_allocations(self, consumers: Sequence[str], root: str) -> None:
        self._modules.on_cloud(_release_orphans, orphans=[{"consumer": each, "root": root} for each in consumers])

    def set_flavors(self, entries: Sequence[FlavorEntry]) -> None:
        self._modules.on_cloud(gpu_flavor, flavors=entries, recreate=self._run.settings["gpu_flavors_recreate"])

    def change_isolation(self, change: IsolationChange) -> None:
        with self._modules.cloud() as cloud:
            changed = aggregates.change_isolation(cloud.nova, change, check_mode=self.check_mode)
        self._modules.note({"changed": changed})

    def set_limits(self, resource_class: str, limits: Sequence[ClassLimit]) -> None:
        with self._modules.cloud() as cloud:
            changed = limit_changes.set_limits(cloud, resource_class, limits, check_mode=self.check_mode)
        self._modules.note({"changed": changed})

    def delete_classes_and_traits(self, classes: Sequence[str], traits: Sequence[str]) -> None:
        with self._modules.cloud() as cloud:
            deleted = retirement.delete_unused_names(cloud.placement, classes, traits, self.check_mode)
        self._modules.note({"changed": bool(deleted)})

    def remove_traces(self, *, keeps_kernel_settings: bool) -> None:
        self._modules.on_host("_remove_traces", keep_kernel_settings=keeps_kernel_settings)

    def retire_service(self, service: ComputeService, root: str, unit: str | None) -> None:
        if not self.check_mode:
            self.maintenance.disable_service(service, DRAIN_REASON)
            with self._modules.cloud() as cloud:
                retirement.require_no_servers(cloud, to_data(service))
            if unit:  # or it would report to a service that is gone
                self._modules.on_host("ansible.builtin.command", argv=["systemctl", "disable", "--now", unit])
            with self._modules.cloud() as cloud:
                retirement.delete_service(cloud, to_data(service), root)
        self._modules.note({"changed": True})


def _provider_entry(change: ProviderChange) -> dict[str, Any]:
    inventories: dict[str, Any] = dict(change.totals)
    if change.state is ProviderState.PRESENT:
        inventories = {name: {"total": total, "reserved": 0} for name, total in change.totals.items()}
    optional = {"parent": change.parent, "inventories": inventories, "traits": change.traits}
    return {"name": change.name, "state": change.state, **{key: value for key, value in optional.items() if value}}
