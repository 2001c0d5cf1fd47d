"""Reading and writing the kernel's attribute files."""

from __future__ import annotations

import errno
import os
import re
import signal
from pathlib import Path
from typing import NoReturn

from .._model.errors import GpuError
from .._system import overdue, wait_until
from . import files, locks

PCI_BUS = Path("/sys/bus/pci")
PCI_DEVICES = PCI_BUS / "devices"
MDEV_DEVICES = Path("/sys/bus/mdev/devices")
MODULES = Path("/sys/module")
UNSAFE_INTERRUPTS = MODULES / "vfio_iommu_type1/parameters/allow_unsafe_interrupts"

_WRITE_SECONDS = 60
_LONGEST_VALUE = 64 * 1024


def read(path: Path) -> str | None:
    """None where the attribute is missing or refuses to be read, as many do on a sick card."""
    content = files.read(path, _LONGEST_VALUE)
    return None if content is None else content.decode(errors="replace").strip()


def read_number(path: Path) -> int | None:
    return number(read(path))


def number(text: str | None) -> int | None:
    return int(text) if text and re.fullmatch(r"-?[0-9]{1,10}", text) else None


def link_name(path: Path) -> str | None:
    try:
        return path.readlink().name
    except OSError:
        return None


def names_in(folder: Path) -> list[str]:
    try:
        return sorted(entry.name for entry in folder.iterdir())
    except OSError:
        return []


def write(path: Path, text: str) -> None:
    """The kernel can block a write beyond the reach of signals, so a child makes it and may be left behind."""
    what = f"Writing {text!r} to {path}"
    with locks.CARDS.errand(what, _WRITE_SECONDS):
        code = _write_in_child(path, text, what)
    if code:
        raise GpuError(f"{what} failed: {os.strerror(code)}.")


def _write_in_child(path: Path, text: str, what: str) -> int:
    """Returns an errno, or 0."""
    try:
        child = os.fork()
    except OSError as error:
        return error.errno or errno.EAGAIN
    if child == 0:
        _write_and_exit(path, text)
    status = 0

    def has_ended() -> bool:
        nonlocal status
        pid, status = os.waitpid(child, os.WNOHANG)
        return pid == child

    if not wait_until(has_ended, _WRITE_SECONDS, interval=0.005):
        os.kill(child, signal.SIGKILL)
        raise overdue(what, _WRITE_SECONDS, has_ended)
    code = os.waitstatus_to_exitcode(status)
    return code if code >= 0 else errno.EINTR


def _write_and_exit(path: Path, text: str) -> NoReturn:
    code = errno.EIO
    try:
        # Ansible waits for the module's pipes, so a stuck child must not hold them. It keeps the host's locks.
        os.closerange(0, 3)
        os.write(os.open(path, os.O_WRONLY), f"{text}\n".encode())
        code = 0
    except OSError as error:
        code = error.errno or code
    finally:
        os._exit(code)
