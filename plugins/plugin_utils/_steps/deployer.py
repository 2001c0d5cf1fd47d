"""The step that has a deployer apply its inputs."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import dataclass

from ...module_utils._cards.guard import objection_to_taking
from ...module_utils._model.errors import GpuError
from ...module_utils._model.nova import Service
from .._deployers.calling import CallOptions, commands_for
from .._deployers.change import DeployerChange
from .nova import REPORTING_STAYS, Pause
from .step import Step
from .target import Target


@dataclass(frozen=True, kw_only=True)
class CallDeployer(Step):
    """It has three parts, so that the hosts of a batch can share the middle one. `calls.py` does that."""

    subject = "Nova's settings"

    change: DeployerChange
    options: CallOptions
    pause: Pause
    summary: str
    programs: tuple[str, ...]
    starts_reporting: bool = False
    is_withdrawal: bool = False  # whether the cards wait for it
    withdrawn_devices: tuple[str, ...] = ()  # addresses and mdev UUIDs

    @property
    def restarts(self) -> tuple[str, ...]:
        return self.programs

    @property
    def irreversible_because(self) -> str | None:
        return REPORTING_STAYS if self.starts_reporting else None

    @property
    def deployer_program(self) -> str:
        return commands_for([self.change], CallOptions())[0][0]

    @property
    def is_for_compute(self) -> bool:
        return self.change.services[0].service is Service.COMPUTE

    def describe(self) -> str:
        return f"call {self.deployer_program} to apply its inputs: {self.summary}"

    def run(self, target: Target) -> None:
        with self.pause.held(target):
            self.require_unused_devices(target)
            self.call([self], target)
            self.wait_for_nova(target)

    def require_unused_devices(self, target: Target) -> None:
        """A device that Placement does not track has no fence, so a guest may have taken it since the plan."""
        if self.withdrawn_devices and (objection := objection_to_taking(target.read_host(), *self.withdrawn_devices)):
            raise GpuError(f"A device cannot leave Nova, because {objection}")

    @staticmethod
    def call(steps: Sequence[CallDeployer], target: Target) -> None:
        target.call_deployer([step.change for step in steps], steps[0].options)

    def wait_for_nova(self, target: Target) -> None:
        if not self.is_for_compute:
            target.wait_for_cloud()
        if self.pause.service:
            target.wait_for_heartbeat(self.pause.service)
