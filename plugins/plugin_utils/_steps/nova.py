"""The steps that change Nova's settings, directly or through a deployer's inputs."""

from __future__ import annotations

import contextlib
from collections.abc import Iterator
from dataclasses import dataclass

from ...module_utils._model.errors import GpuError
from .._deployers.change import DeployerChange
from .step import Step
from .target import ComputeService, NovaEdit, Target

REPORTING_STAYS = "once it has reported PCI devices, nova-compute needs report_in_placement to start"


@dataclass(frozen=True, kw_only=True)
class Pause:
    """Keeps new servers off a host while its nova-compute is busy with a change."""

    service: ComputeService | None  # None where the cloud does not know the host
    is_left_over: bool = False  # whether a killed run has left the service disabled

    @contextlib.contextmanager
    def held(self, target: Target) -> Iterator[None]:
        with self.ended_after(target):
            self.begin(target)
            yield

    def begin(self, target: Target) -> None:
        if self.service and not target.check_mode:
            target.disable_compute_service(self.service)

    @contextlib.contextmanager
    def ended_after(self, target: Target) -> Iterator[None]:
        if self.service is None or target.check_mode:
            yield
            return
        try:
            yield
        except GpuError as error:
            self._end_after(error, target, self.service)
            raise
        target.enable_compute_service(self.service, counts_as_change=self.is_left_over)

    def _end_after(self, error: GpuError, target: Target, service: ComputeService) -> None:
        """A second failure must not hide the first."""
        try:
            target.enable_compute_service(service, counts_as_change=self.is_left_over)
        except GpuError as second:
            raise GpuError(f"{error} After that: {second}") from error


@dataclass(frozen=True, kw_only=True)
class ConfigureCompute(Step):
    subject = "Nova's settings"

    edit: NovaEdit
    pause: Pause
    summary: str
    starts_reporting: bool = False

    @property
    def restarts(self) -> tuple[str, ...]:
        return ("nova-compute",)

    @property
    def irreversible_because(self) -> str | None:
        return REPORTING_STAYS if self.starts_reporting else None

    def describe(self) -> str:
        return f"configure nova-compute: {self.summary}"

    def run(self, target: Target) -> None:
        with self.pause.held(target):
            restarted = target.configure_nova(self.edit)
            if restarted and self.pause.service and not target.check_mode:
                _confirm_restart(target, self.pause.service)


def _confirm_restart(target: Target, service: ComputeService) -> None:
    """The host can tell that the process lives. Only its heartbeat proves that it serves."""
    try:
        target.wait_for_heartbeat(service)
    except GpuError as error:
        logged = target.restore_nova_compute()
        raise GpuError(
            f"nova-compute did not come back, so its previous settings were restored. {logged or error}"
        ) from error


@dataclass(frozen=True, kw_only=True)
class ConfigureController(Step):
    subject = "Nova's settings"

    edit: NovaEdit
    pause: Pause  # a nova-compute on this host reads the same file, and restarts too
    summary: str
    programs: tuple[str, ...]

    @property
    def restarts(self) -> tuple[str, ...]:
        return self.programs

    @property
    def runs_alone(self) -> bool:
        return True

    def describe(self) -> str:
        return f"configure the control plane: {self.summary}"

    def run(self, target: Target) -> None:
        with self.pause.held(target):
            target.configure_nova(self.edit)


@dataclass(frozen=True, kw_only=True)
class WriteDeployerInputs(Step):
    subject = "the deployer's inputs"
    is_routine = True

    change: DeployerChange
    summary: str
    starts_reporting: bool = False

    @property
    def irreversible_because(self) -> str | None:
        return REPORTING_STAYS if self.starts_reporting else None

    def describe(self) -> str:
        return f"write the inputs of {self.change.destination.deployer}: {self.summary}"

    def run(self, target: Target) -> None:
        target.write_deployer_inputs(self.change)
