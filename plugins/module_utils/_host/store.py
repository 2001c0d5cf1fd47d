"""The saved layout, the outcome of its restore, and the lock that lets one run at a time change the cards."""

from __future__ import annotations

import contextlib
import fcntl
import json
from collections.abc import Iterator, Sequence
from pathlib import Path
from typing import IO, TypeVar

from .._model.boot import RestoreFailure
from .._model.data import from_data, to_data
from .._model.errors import GpuError
from .._model.layout import LAYOUT_FORMAT, Layout
from .._system import wait_until, write_atomically

T = TypeVar("T")

LAYOUT_FILE = Path("/etc/gpufleet/layout.json")
LOCK_FILE = Path("/run/gpufleet-cards.lock")

_RESTORE_STATUS = Path("/run/gpufleet/restore.json")
_LOCK_SECONDS = 300


def load_layout(path: Path = LAYOUT_FILE) -> Layout | None:
    return load(Layout, path, LAYOUT_FORMAT, "the next run then adopts what is there")


def load(kind: type[T], path: Path, newest_format: int, effect_of_loss: str) -> T | None:
    if not path.exists():
        return None
    try:
        data = json.loads(path.read_bytes())
        if data["format"] <= newest_format:
            return from_data(kind, data)
    except (OSError, ValueError, TypeError, KeyError, GpuError) as error:
        raise GpuError(f"{path} cannot be read ({error}). Restore it, or move it away: {effect_of_loss}.") from error
    raise GpuError(
        f"{path} has format {data['format']}, and this release reads {newest_format}. Upgrade the collection."
    )


def save_layout(layout: Layout, path: Path = LAYOUT_FILE) -> None:
    save(layout, path)


def save(value: object, path: Path) -> None:
    write_atomically(path, f"{json.dumps(to_data(value), indent=2)}\n".encode())


def load_restore_failures() -> tuple[RestoreFailure, ...]:
    try:
        return tuple(from_data(RestoreFailure, each) for each in json.loads(_RESTORE_STATUS.read_bytes())["failures"])
    except (OSError, ValueError, TypeError, KeyError, GpuError):  # the unit has not run in this boot
        return ()


def save_restore_failures(failures: Sequence[RestoreFailure]) -> None:
    save({"failures": failures}, _RESTORE_STATUS)


@contextlib.contextmanager
def locked() -> Iterator[None]:
    try:
        file = LOCK_FILE.open("a")
    except OSError as error:
        raise GpuError(f"Could not open {LOCK_FILE}: {error.strerror}. Changing cards needs root.") from error
    with file:
        if not wait_until(lambda: _try_lock(file), _LOCK_SECONDS):
            raise GpuError(f"Another run, or a write of one that is stuck, has held {LOCK_FILE} for {_LOCK_SECONDS} s.")
        yield


def _try_lock(file: IO[str]) -> bool:
    try:
        fcntl.flock(file, fcntl.LOCK_EX | fcntl.LOCK_NB)
    except BlockingIOError:
        return False
    return True
