"""Starts and ends the first process of each host."""

import contextlib
import os
import select
import signal
import subprocess
import sys
from collections.abc import Iterator, Sequence
from pathlib import Path

from gpulab import control
from gpulab.errors import LabError
from gpulab.folder import SOURCE_ROOT, SiteFolder
from gpulab.host.entrance import ENVIRONMENT
from gpulab.waiting import wait_for

_INIT = ("-m", "gpulab.host.init")
_NAMESPACES = ("unshare", "--mount", "--propagation=private", "--uts", "--ipc", "--pid", "--fork", "--kill-child")


def start_host(site: SiteFolder, name: str, keep_open: Sequence[int] = ()) -> None:
    """Start a host that outlives this process. It keeps the given descriptors open for as long as it is up."""
    folder = site.host(name)
    folder.logs.mkdir(parents=True)
    with folder.console.open("w") as console:
        subprocess.run(
            ["setsid", "--fork", *_NAMESPACES, sys.executable, *_INIT, str(site.path), name],
            env={**ENVIRONMENT, "PYTHONPATH": str(SOURCE_ROOT)},
            cwd="/",
            stdin=subprocess.DEVNULL,
            stdout=console,
            stderr=console,
            pass_fds=keep_open,
            check=True,
        )


def wait_for_host(site: SiteFolder, name: str) -> None:
    folder = site.host(name)

    def is_up() -> bool:
        if control.is_served(folder.path / control.SYSTEMD):
            return True
        # A healthy host prints nothing, and one that is between two execs has no command line to be found by.
        if folder.console.stat().st_size and name not in running(site).values():
            raise LabError(f"{name} did not start:\n{folder.console.read_text()}")
        return False

    wait_for(is_up, f"{name} to start", interval=0.02)


def running(site: SiteFolder) -> dict[int, str]:
    """Map PIDs to host names. Going by command line finds a host that has only half started, and never a stranger."""
    wanted = [os.fsencode(word) for word in (*_INIT, site.path)]
    return {pid: os.fsdecode(words[-1]) for pid, words in _command_lines() if words[-4:-1] == wanted}


def end_hosts(site: SiteFolder) -> None:
    """The kernel ends a namespace's other processes before it reports the death of the first."""
    while pids := running(site):
        with contextlib.ExitStack() as stack:
            handles = []
            for pid in pids:
                with contextlib.suppress(ProcessLookupError):
                    handles.append(os.pidfd_open(pid))
                    stack.callback(os.close, handles[-1])
            for handle in handles:
                with contextlib.suppress(ProcessLookupError):
                    signal.pidfd_send_signal(handle, signal.SIGKILL)
            if not all(select.select([handle], [], [], 60)[0] for handle in handles):
                raise LabError(f"Some of these processes of {site.path} will not end: {sorted(pids)}.")


def _command_lines() -> Iterator[tuple[int, list[bytes]]]:
    for process in Path("/proc").iterdir():
        if process.name.isdecimal():
            with contextlib.suppress(OSError):
                yield int(process.name), (process / "cmdline").read_bytes().split(b"\0")[:-1]
