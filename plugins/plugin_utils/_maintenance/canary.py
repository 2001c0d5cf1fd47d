"""The step that proves a host with canaries. The scheduler sends none to a disabled host, so it comes last."""

from __future__ import annotations

from dataclasses import dataclass, field

from ...module_utils._model.errors import GpuError
from .._fleet.fleet import Fleet
from .._fleet.snapshot import Snapshot
from .._steps.step import Step
from .._steps.target import Target
from .._verify.batches import plan_canaries
from .._verify.canaries import canary_outcomes


@dataclass(frozen=True, kw_only=True)
class TryCanaries(Step):
    subject = "canaries"

    host: str
    flavors: tuple[str, ...]  # all where it is empty
    snapshot: Snapshot = field(repr=False)  # in which only this host is in the run

    @property
    def runs_alone(self) -> bool:
        """Deleting the canaries takes those of other hosts too."""
        return True

    def describe(self) -> str:
        return "boot a canary of each GPU flavor that has room, and delete it again"

    def run(self, target: Target) -> None:
        for batch in plan_canaries(Fleet(self.snapshot), self.flavors).batches:
            try:
                canaries = target.maintenance.boot_canaries(batch)
                outcomes = list(canary_outcomes(self.snapshot, canaries, {self.host: target.maintenance.probe()}))
            finally:
                target.maintenance.delete_canaries()
            for outcome in (each for each in outcomes if each.verdict.fails):
                reasons = " ".join((*(finding.cause for finding in outcome.findings), *outcome.notes))
                raise GpuError(f"The canary of the flavor {outcome.flavor} failed. {reasons}")
