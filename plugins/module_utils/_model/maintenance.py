"""How far the maintenance of a host has come. The host keeps this, so that a killed run can carry on."""

from __future__ import annotations

from dataclasses import dataclass
from enum import Enum
from typing import Optional

PROGRESS_FORMAT = 1

# Fixed for good: only the playbook `resume` enables a service with this reason.
DRAIN_REASON = "Drained by gpufleet.compute.drain, until gpufleet.compute.resume"
# Fixed for good: the roll that set it enables the service again, and so does `resume`.
ROLL_REASON = "Under maintenance by gpufleet.compute"


class Phase(Enum):
    """Where a host is in a roll."""

    WAITING = "waiting"
    DRAINING = "draining"
    EMPTY = "empty"  # the operator's tasks may have begun
    TASKS_DONE = "tasks-done"
    REBOOTING = "rebooting"  # it lasts until the host is back in service
    DONE = "done"
    SKIPPED = "skipped"

    @property
    def has_ended(self) -> bool:
        return self in (Phase.DONE, Phase.SKIPPED)

    @property
    def is_under_way(self) -> bool:
        return not (self.has_ended or self is Phase.WAITING)


@dataclass(frozen=True)
class Roll:
    """One pass of maintenance over some hosts."""

    began: str  # ISO 8601, in UTC
    playbook: str
    hosts: tuple[str, ...]  # by their names in the inventory


@dataclass(frozen=True)
class MovingServer:
    """A server as it was before its move."""

    id: str
    status: str
    flavor: str
    gpu_kinds: tuple[str, ...] = ()  # for each GPU, its vGPU type or else its PCI ids


@dataclass(frozen=True)
class EarlierError:
    """A finding that the host had before it was drained, and that therefore does not keep it out of service."""

    id: str
    subject: str
    cards: tuple[str, ...] = ()


@dataclass(frozen=True)
class Progress:
    roll: Optional[Roll] = None
    phase: Phase = Phase.WAITING
    is_drained: bool = False  # by the playbook `drain`, which outlasts a roll
    driver: Optional[str] = None  # the version that the roll is to load
    tasks: Optional[str] = None  # the name of the file that the roll is to run
    boot_id: Optional[str] = None  # from before the roll's reboot
    skipped_because: Optional[str] = None
    moving: tuple[MovingServer, ...] = ()
    stopped: tuple[str, ...] = ()  # the ids of the servers that are to be started again
    earlier_errors: tuple[EarlierError, ...] = ()
    format: int = PROGRESS_FORMAT

    @property
    def is_out_of_service(self) -> bool:
        return self.is_drained or self.phase.is_under_way
