"""Keeps one step of a host's work in flight for as long as a test likes.

The test and nova-compute meet at two files in the host's folder, which works on native threads and on eventlet.
"""

from __future__ import annotations

import contextlib
import time
from collections.abc import Callable, Iterator
from pathlib import Path

from gpulab import control
from gpulab.errors import LabError
from gpulab.waiting import wait_for

STEPS = ("start", "upload", "migration")


class Stall:
    def __init__(self, host_folder: Path, step: str) -> None:
        if step not in STEPS:
            raise LabError(f"There is no step {step!r} to stall. Choose from: {', '.join(STEPS)}.")
        self._step = step
        self.wanted = host_folder / f"{step}.stall"
        self.reached = host_folder / f"{step}.stalled"

    def wait_until_reached(self) -> None:
        wait_for(self.reached.exists, f"nova-compute to reach the stalled {self._step}", 180)

    def release(self) -> None:
        self.wanted.unlink(missing_ok=True)


@contextlib.contextmanager
def stalling(host_folder: Path, step: str) -> Iterator[Stall]:
    stall = Stall(host_folder, step)
    stall.reached.unlink(missing_ok=True)
    stall.wanted.touch()
    try:
        yield stall
    finally:
        stall.release()


def wait_if_stalled(step: str, is_aborted: Callable[[], bool] = lambda: False) -> None:
    """Inside a host, block while a test stalls this step."""
    stall = Stall(control.INSIDE, step)
    if stall.wanted.exists():
        stall.reached.touch()
    while stall.wanted.exists() and not is_aborted():
        time.sleep(0.1)
