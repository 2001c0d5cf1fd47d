"""The steps that take a host out of service for longer than a restart, and bring it back."""

from __future__ import annotations

from dataclasses import dataclass

from ...module_utils._model.maintenance import Progress
from .._config.host_options import Driver
from .step import Step
from .target import ComputeService, Target


@dataclass(frozen=True, kw_only=True)
class NoteProgress(Step):
    subject = "the record of its maintenance"
    is_routine = True

    progress: Progress

    def describe(self) -> str:
        return "note how far the maintenance has come"

    def run(self, target: Target) -> None:
        target.maintenance.note_progress(self.progress)


@dataclass(frozen=True, kw_only=True)
class CheckDriver(Step):
    subject = "NVIDIA's driver"

    driver: Driver

    def describe(self) -> str:
        return f"check that NVIDIA's driver {self.driver.version} would work here"

    def run(self, target: Target) -> None:
        target.maintenance.check_driver(self.driver)


@dataclass(frozen=True, kw_only=True)
class DisableService(Step):
    """A service that an operator has disabled keeps their reason."""

    subject = "the compute service"

    service: ComputeService
    reason: str

    def describe(self) -> str:
        return "disable the compute service, and wait for the builds and other tasks on the host"

    def run(self, target: Target) -> None:
        target.maintenance.disable_service(self.service, self.reason)


@dataclass(frozen=True, kw_only=True)
class EnableService(Step):
    subject = "the compute service"

    service: ComputeService
    reason: str

    def describe(self) -> str:
        return "enable the compute service"

    def run(self, target: Target) -> None:
        target.maintenance.enable_service(self.service, self.reason)


@dataclass(frozen=True, kw_only=True)
class AwaitService(Step):
    subject = "the compute service"

    service: ComputeService

    def describe(self) -> str:
        return "wait for nova-compute, and audit the host"

    def run(self, target: Target) -> None:
        target.wait_for_heartbeat(self.service)
