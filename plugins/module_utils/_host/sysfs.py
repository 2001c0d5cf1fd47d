"""Reading and writing the kernel's attribute files."""

from __future__ import annotations

import errno
import os
from pathlib import Path
from typing import NoReturn

from .._model.errors import GpuError
from .._system import wait_until

PCI_BUS = Path("/sys/bus/pci")
PCI_DEVICES = PCI_BUS / "devices"
MDEV_DEVICES = Path("/sys/bus/mdev/devices")
MODULES = Path("/sys/module")

WRITE_SECONDS = 60


def read(path: Path) -> str | None:
    """None where the attribute is missing or refuses to be read, as many do on a sick card."""
    try:
        return path.read_text(errors="replace").strip()
    except OSError:
        return None


def read_number(path: Path) -> int | None:
    text = read(path) or ""
    return int(text) if text.lstrip("-").isdigit() else None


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


def write(path: Path, text: str, seconds: float = WRITE_SECONDS) -> None:
    """The kernel can block a write beyond the reach of signals, so a child makes it and may be left behind."""
    child = os.fork()
    if child == 0:
        _write_and_exit(path, text)
    status = 0

    def finished() -> bool:
        nonlocal status
        pid, status = os.waitpid(child, os.WNOHANG)
        return pid == child

    if not wait_until(finished, seconds, interval=0.005):
        raise GpuError(
            f"Writing {text!r} to {path} has not returned after {seconds:g} s. "
            "Something still holds the device; if it cannot be stopped, the host needs a reboot."
        )
    code = os.waitstatus_to_exitcode(status)
    if code:
        reason = os.strerror(code if code > 0 else errno.EINTR)
        raise GpuError(f"Writing {text!r} to {path} failed: {reason}.")


def _write_and_exit(path: Path, text: str) -> NoReturn:
    code = errno.EIO
    try:
        # Ansible waits for the module's pipes, so a stuck child must not hold them. It keeps the host's lock.
        os.closerange(0, 3)
        os.write(os.open(path, os.O_WRONLY), f"{text}\n".encode())
        code = 0
    except OSError as error:
        code = error.errno or code
    finally:
        os._exit(code)
