"""Makes nova-compute drop its cache of Placement's providers, with the signal that Nova documents for it.

While a provider in that cache is deleted, every claim and every deletion of a server on the host fails.
"""

from __future__ import annotations

import contextlib
import os
import signal
from pathlib import Path

from .._model.errors import GpuError
from .._system import wait_until
from .processes import process_ids, process_strings

# Earlier releases never ask about a cached provider, and the oldest of them do not survive the signal.
FIRST_AFFECTED_RELEASE = 26

_HANGUP = 1 << (signal.SIGHUP - 1)
_DELIVERY_SECONDS = 30


def reloadable_processes() -> list[int]:
    """The main process of each nova-compute, in a container too. The signal would end any other."""
    found = {pid for pid in process_ids() if _is_nova_compute(pid)}
    return [
        pid
        for pid in sorted(found)
        if int(_status(pid).get("PPid", 0)) not in found and _has_hangup(pid, "SigCgt") and not _has_terminal(pid)
    ]


def reload(pid: int) -> None:
    with contextlib.suppress(ProcessLookupError):
        os.kill(pid, signal.SIGHUP)
    if not wait_until(lambda: not _has_hangup(pid, "ShdPnd"), _DELIVERY_SECONDS, 0.1):
        raise GpuError(f"nova-compute (process {pid}) takes no signal. Restart it, or its boots may fail for minutes.")


def _is_nova_compute(pid: int) -> bool:
    """An init script or a container's init has that name among its arguments too."""
    names = [Path(word).name for word in process_strings(pid, "cmdline") if not word.startswith("-")]
    return names[1:2] == ["nova-compute"] and "python" in names[0]


def _has_terminal(pid: int) -> bool:
    """There, Nova takes the signal for a hang-up, and exits."""
    with contextlib.suppress(OSError):
        return str(Path(f"/proc/{pid}/fd/1").readlink()).startswith(("/dev/pts/", "/dev/tty"))
    return False


def _has_hangup(pid: int, mask: str) -> bool:
    return bool(int(_status(pid).get(mask, "0"), 16) & _HANGUP)


def _status(pid: int) -> dict[str, str]:
    lines = "".join(process_strings(pid, "status")).splitlines()
    return {name: value.strip() for name, _, value in (line.partition(":") for line in lines)}
