"""Makes nova-compute drop its cache of Placement's providers, with the signal that Nova documents for it.

While a provider in that cache is deleted, every claim and every deletion of a server on the host fails.
"""

from __future__ import annotations

import contextlib
import os
import re
import signal
from pathlib import Path

from .._model.errors import GpuError
from .._model.nova import Service
from .._system import Runner, wait_until
from .host import Host
from .launch import files_in
from .logs import log_of
from .processes import is_nova_compute, main_processes, process_ids, process_strings
from .restart import restart
from .state import STATE_FILE, load_state

# Earlier releases never ask about a cached provider, and the oldest of them do not survive the signal.
FIRST_AFFECTED_RELEASE = 26
_FIRST_THREADED_RELEASE = 34
_ASKS_FOR_THREADS = re.compile(r"OS_NOVA_DISABLE_EVENTLET_PATCHING=(1|true|yes)", re.IGNORECASE)
_OSLO_SERVICE = "lib*/python*/*-packages/oslo?service-[0-9]*.[0-9]*-info"
_RELOADS_THREADS = (4, 9)

_HANGUP = 1 << (signal.SIGHUP - 1)
_DELIVERY_SECONDS = 30


def reloadable_processes(major: int) -> list[int]:
    """The main process of each nova-compute, in a container too. The signal would end any other."""
    main = main_processes(list(filter(is_nova_compute, process_ids())))
    return [pid for pid in main if _has_hangup(pid, "SigCgt") and not _has_terminal(pid) and not _gives_up(pid, major)]


def reload(pid: int) -> None:
    with contextlib.suppress(ProcessLookupError):
        os.kill(pid, signal.SIGHUP)
    if not wait_until(lambda: not _has_hangup(pid, "ShdPnd"), _DELIVERY_SECONDS, 0.1):
        raise GpuError(f"nova-compute (process {pid}) takes no signal. Restart it, or its boots may fail for minutes.")


def restart_unchanged(run: Runner, host: Host, timeout: float) -> bool:
    """For one that cannot reload. Returns False where a restart is impossible, or would bring in someone's edits."""
    config, compute = host.describe(load_state(STATE_FILE)).config(Service.COMPUTE), host.compute
    if not (compute and compute.reader):
        return False
    if not (config and config.unit and config.running) or config.stale or config.restart_pending:
        return False
    log = log_of(run, compute.installed, compute.reader)
    restart(run, Service.COMPUTE, log, timeout)
    return True


def _has_terminal(pid: int) -> bool:
    """There, Nova takes the signal for a hang-up, and exits."""
    with contextlib.suppress(OSError):
        return str(Path(f"/proc/{pid}/fd/1").readlink()).startswith(("/dev/pts/", "/dev/tty"))
    return False


def _gives_up(pid: int, major: int) -> bool:
    """On native threads, an older oslo.service catches the signal only to leave its main loop."""
    if major < _FIRST_THREADED_RELEASE and not any(map(_ASKS_FOR_THREADS.fullmatch, process_strings(pid, "environ"))):
        return False
    prefixes = [f"/proc/{pid}/root/{Path(python).parent.parent}" for python in process_strings(pid, "cmdline")[:1]]
    # What pip adds to the system's Python comes before the distribution's own.
    found = [
        path for prefix in prefixes for home in (f"{prefix}/local", prefix) for path in files_in(home, _OSLO_SERVICE)
    ]
    return bool(found) and tuple(map(int, re.findall(r"\d+", Path(found[0]).name))) < _RELOADS_THREADS


def _has_hangup(pid: int, mask: str) -> bool:
    return bool(int(_status(pid).get(mask, "0"), 16) & _HANGUP)


def _status(pid: int) -> dict[str, str]:
    lines = "".join(process_strings(pid, "status")).splitlines()
    return {name: value.strip() for name, _, value in (line.partition(":") for line in lines)}
