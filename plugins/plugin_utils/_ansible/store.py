"""What the tasks of a run pass on to each other. Each task runs in a process of its own.

The files are in Ansible's folder for this run, which only its user can enter and which goes when the run ends. Facts
would enter the user's fact cache, and registered results reach only one batch. Credentials are never stored.
"""

from __future__ import annotations

import contextlib
import fcntl
import hashlib
import os
import pickle
import shutil
from collections.abc import Callable, Iterator
from pathlib import Path
from typing import Generic, TypeVar, cast

from ansible import constants

from ...module_utils._model.cloud import CloudFacts
from ...module_utils._model.errors import GpuError
from .._config.host_config import HostConfig
from .._explain.inquiry import Inquiry
from .._fleet.snapshot import HostRecord, Snapshot
from .._maintenance.roll import Schedule
from .._maintenance.turn import Turn
from .._provision.preview import Rows
from .._steps.calls import CallHistory
from .._steps.journal import Journal
from .._steps.stages import HostSteps, Pending
from .._steps.step import Step
from .run import Run

T = TypeVar("T")


class Slot(Generic[T]):
    def __init__(self, path: Path, default: Callable[[], T]) -> None:
        self._path, self._default = path, default

    def load(self) -> T:
        if not self._path.exists():
            return self._default()
        return cast(T, pickle.loads(self._path.read_bytes()))

    def save(self, value: T) -> None:
        part = self._path.with_name(f"{self._path.name}.{os.getpid()}")
        try:
            self._path.parent.mkdir(parents=True, exist_ok=True)
            part.write_bytes(pickle.dumps(value))
            part.replace(self._path)
        except OSError as error:
            raise GpuError(f"Could not write to Ansible's folder {self._path.parent}: {error.strerror}.") from error

    def clear(self) -> None:
        self._path.unlink(missing_ok=True)


HostSlot = Slot[tuple[HostRecord, HostConfig] | None]


class RunStore:
    def __init__(self) -> None:
        self._root = Path(constants.DEFAULT_LOCAL_TMP, "gpufleet")
        self._folder = folder = self._root / "run"
        self.run = Slot[Run | None](folder / "run", lambda: None)
        # The servers from before the hosts were read.
        self.earlier_cloud = Slot[CloudFacts | None](folder / "earlier-cloud", lambda: None)
        # The latest snapshot, without its hosts.
        self.reading = Slot[Snapshot | None](folder / "reading", lambda: None)
        self.snapshot_is_outdated = Slot(folder / "snapshot-is-outdated", bool)
        self.plan_is_outdated = Slot(folder / "plan-is-outdated", bool)
        self.plan_is_judged = Slot(folder / "plan-is-judged", bool)
        self.shown_rows = Slot[dict[str, Rows]](folder / "shown-rows", dict)
        self.shown_steps = Slot[dict[str | None, list[Step]]](folder / "shown-steps", dict)
        self.findings_are_left = Slot(folder / "findings-are-left", bool)  # by the preview of a repair
        self.dead_cards = Slot[dict[str, list[str]]](folder / "dead-cards", dict)
        # By host and address, why a repair quarantines the card.
        self.faulty_cards = Slot[dict[str, dict[str, str]]](folder / "faulty-cards", dict)
        self.failed_host = Slot[str | None](folder / "failed-host", lambda: None)
        self.calls = Slot(folder / "calls", CallHistory)  # of the deployer
        # By host, what would still be pending after the calls of the deployer that a preview shows.
        self.foreseen_pending = Slot[dict[str, tuple[Pending, ...]]](folder / "foreseen-pending", dict)
        self.schedule = Slot[Schedule | None](folder / "schedule", lambda: None)
        self.inquiry = Slot[Inquiry | None](folder / "inquiry", lambda: None)
        self.takes_batches = Slot(folder / "takes-batches", bool)  # False in check mode
        self.seen_servers = Slot[frozenset[str]](folder / "seen-servers", frozenset)
        # Those of the latest plan. They outlast its role, for an audit that follows in the same playbook.
        self.pending_hosts = Slot[list[str]](self._root / "pending-hosts", list)

    def begin(self, run: Run, *, keeps_hosts: bool) -> None:
        for folder in (self._folder,) if keeps_hosts else (self._folder, self._root / "hosts"):
            if folder.exists():
                shutil.rmtree(folder)
        self.run.save(run)

    def host(self, name: str) -> HostSlot:
        return Slot(self._root / "hosts" / _file_name(name), lambda: None)

    def other_compute(self, name: str) -> HostSlot:
        return Slot(self._folder / "other-computes" / _file_name(name), lambda: None)

    def driver_objection(self, name: str) -> Slot[str | None]:
        return Slot(self._folder / "driver-objections" / _file_name(name), lambda: None)

    def host_turn(self, name: str) -> Slot[Turn | None]:
        return Slot(self._folder / "turns" / _file_name(name), lambda: None)

    def steps(self, name: str | None) -> Slot[HostSteps]:
        """The name None stands for the cloud."""
        return Slot(self._folder / "steps" / _file_name(name), HostSteps)

    def journal(self, name: str | None) -> Slot[Journal]:
        return Slot(self._folder / "journals" / _file_name(name), Journal)

    @contextlib.contextmanager
    def turn(self, *, alone: bool) -> Iterator[None]:
        """Hosts take their steps side by side, but one that asks to be alone waits for the others, and they for it."""
        with (self._folder / "turn").open("a") as file:
            fcntl.flock(file, fcntl.LOCK_EX if alone else fcntl.LOCK_SH)
            try:
                yield
            finally:
                fcntl.flock(file, fcntl.LOCK_UN)  # an SSH master that was started meanwhile may share the file


def _file_name(host: str | None) -> str:
    return "cloud" if host is None else hashlib.sha256(host.encode()).hexdigest()
