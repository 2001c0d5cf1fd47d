"""What is to be repaired on one host, and the steps that do it."""

from __future__ import annotations

from collections.abc import Iterator
from dataclasses import dataclass, field

from ...module_utils._model.layout import Mdev
from .._audit.findings import Finding
from .._steps.cloud import EndLeftoverPause, LiftTemporaryFences, ReleaseAllocations, RetireProviders
from .._steps.host import CreateMdevs, RemoveIdleMdevs
from .._steps.nova import Pause
from .._steps.step import Step
from .._steps.target import ComputeService


@dataclass(kw_only=True)
class HostRepairs:
    is_paused: bool = False  # by a run that was killed
    retire: list[str] = field(default_factory=list)  # providers
    fence: list[str] = field(default_factory=list)  # providers
    remove: list[Mdev] = field(default_factory=list)
    unfence: list[str] = field(default_factory=list)  # providers; only a temporary fence is lifted
    create: list[Mdev] = field(default_factory=list)
    release: list[str] = field(default_factory=list)  # consumers

    def steps(self, root: str | None) -> Iterator[Step]:
        """`root` is the UUID of the host's compute node. A step that fails holds up no other."""
        pause = Pause(service=ComputeService(compute_id=root), is_left_over=self.is_paused)
        if self.retire:
            yield RetireProviders(names=tuple(self.retire), pause=pause)
        elif self.is_paused:
            yield EndLeftoverPause(pause=pause)
        if self.remove:
            yield RemoveIdleMdevs(mdevs=tuple(self.remove), providers=tuple(self.fence))
        if self.unfence:
            yield LiftTemporaryFences(names=tuple(self.unfence))
        if self.create:
            yield CreateMdevs(mdevs=tuple(self.create))
        if self.release and root:
            yield ReleaseAllocations(consumers=tuple(self.release), root=root)


@dataclass
class Repair:
    """The answer to one finding. With steps and obstacles both, it is repaired in part."""

    finding: Finding
    steps: list[str] = field(default_factory=list)
    obstacles: list[str] = field(default_factory=list)

    @property
    def is_whole(self) -> bool:
        return bool(self.steps) and not self.obstacles
