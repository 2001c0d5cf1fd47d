"""The steps that change a host: its kernel, its driver, its cards and its records."""

from __future__ import annotations

from dataclasses import dataclass

from ...module_utils._model.layout import CardLayout, Mdev
from ...module_utils._model.quarantine import Quarantined
from ...module_utils._model.wording import counted, listing
from .._config.host_options import Driver
from .step import Step
from .target import ProviderChange, ProviderState, Target


@dataclass(frozen=True, kw_only=True)
class SetUpKernel(Step):
    subject = "the kernel's settings"

    turns_iommu_on: bool
    allow_unsafe_interrupts: bool | None  # None leaves it as it is

    def describe(self) -> str:
        parts = ["turn the IOMMU on in the kernel's command line"] if self.turns_iommu_on else []
        if self.allow_unsafe_interrupts is not None:
            parts.append(f"turn allow_unsafe_interrupts {'on' if self.allow_unsafe_interrupts else 'off'}")
        return listing(parts)

    def run(self, target: Target) -> None:
        target.set_up_kernel(iommu=self.turns_iommu_on or None, allow_unsafe_interrupts=self.allow_unsafe_interrupts)


@dataclass(frozen=True, kw_only=True)
class InstallDriver(Step):
    subject = "NVIDIA's driver"

    driver: Driver

    def describe(self) -> str:
        return f"install NVIDIA's vGPU host driver {self.driver.version}"

    def run(self, target: Target) -> None:
        target.install_driver(self.driver)


@dataclass(frozen=True, kw_only=True)
class InstallBootUnit(Step):
    subject = "the boot unit"

    planned_cards: tuple[CardLayout, ...] = ()  # for check mode, in which the layout is not saved

    def describe(self) -> str:
        return "update the unit that restores the cards at boot"

    def run(self, target: Target) -> None:
        target.install_boot_unit(self.planned_cards)


@dataclass(frozen=True, kw_only=True)
class Reboot(Step):
    subject = "the running kernel"

    aim: str
    is_controller: bool
    stopped_guests: tuple[str, ...] = ()

    @property
    def restarts(self) -> tuple[str, ...]:
        return ("the whole host",)

    @property
    def runs_alone(self) -> bool:
        return self.is_controller

    def describe(self) -> str:
        stops = f", which stops {listing(self.stopped_guests)}" if self.stopped_guests else ""
        return f"reboot to {self.aim}{stops}"

    def run(self, target: Target) -> None:
        target.reboot()
        if self.is_controller:
            target.wait_for_cloud()


@dataclass(frozen=True, kw_only=True)
class LayOutCards(Step):
    subject = "cards"

    layouts: tuple[CardLayout, ...]
    summary: str

    def describe(self) -> str:
        return self.summary

    def run(self, target: Target) -> None:
        target.lay_out_cards(self.layouts)


@dataclass(frozen=True, kw_only=True)
class RecordQuarantine(Step):
    subject = "the quarantine"

    records: tuple[Quarantined, ...]

    def describe(self) -> str:
        return f"record {listing(record.address for record in self.records)} as quarantined"

    def run(self, target: Target) -> None:
        target.record_quarantine(self.records)


@dataclass(frozen=True, kw_only=True)
class EndQuarantine(Step):
    subject = "the quarantine"

    addresses: tuple[str, ...]

    def describe(self) -> str:
        return f"end the quarantine of {listing(self.addresses)}"

    def run(self, target: Target) -> None:
        target.end_quarantine(self.addresses)


@dataclass(frozen=True, kw_only=True)
class CreateMdevs(Step):
    subject = "mdevs"

    mdevs: tuple[Mdev, ...]

    def describe(self) -> str:
        return f"create {counted(len(self.mdevs), 'missing mdev')} again"

    def run(self, target: Target) -> None:
        target.create_mdevs(self.mdevs)


@dataclass(frozen=True, kw_only=True)
class RemoveIdleMdevs(Step):
    """Placement grants a fence only while no server has the provider, and the module looks for users again."""

    subject = "mdevs"

    mdevs: tuple[Mdev, ...]
    providers: tuple[str, ...]  # those that could hand the mdevs out

    def describe(self) -> str:
        return f"remove {counted(len(self.mdevs), 'idle mdev')}"

    def run(self, target: Target) -> None:
        if self.providers:
            fences = [ProviderChange(name=name, state=ProviderState.FENCED) for name in self.providers]
            target.change_providers(fences, temporary=True)
        target.remove_mdevs(self.mdevs)
