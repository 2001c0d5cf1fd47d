"""What /proc says about processes."""

from __future__ import annotations

import os
import time
from pathlib import Path
from typing import Callable


def process_ids() -> list[int]:
    return [int(path.name) for path in Path("/proc").glob("[0-9]*")]


def process_strings(pid: int, name: str) -> list[str]:
    """A process's `cmdline` or `environ`; empty if it is gone or is another user's."""
    return [text for text in _read_proc(f"{pid}/{name}").split("\0") if text]


def nova_computes() -> list[int]:
    """The main process of each nova-compute, in a container too."""
    return find_main_processes(is_nova_compute)


def find_main_processes(is_wanted: Callable[[int], bool]) -> list[int]:
    return main_processes(list(filter(is_wanted, process_ids())))


def is_nova_compute(pid: int) -> bool:
    """An init script or a container's init has that name among its arguments too."""
    names = [Path(word).name for word in process_strings(pid, "cmdline") if not word.startswith("-")]
    return names[1:2] == ["nova-compute"] and "python" in names[0]


def main_processes(pids: list[int]) -> list[int]:
    """Without the workers that they have forked."""
    return [pid for pid in sorted(pids) if (fields := _stat(pid)) and int(fields[1]) not in pids]


def root_of(pid: int) -> str:
    """What goes before a path to give the file that the process sees. In a container, that is another file."""
    is_shared = shares_root(pid) and _is_same_file(f"/proc/{pid}/ns/mnt", "/proc/self/ns/mnt")
    return "" if is_shared else f"/proc/{pid}/root"


def shares_root(pid: int) -> bool:
    return _is_same_file(f"/proc/{pid}/root", "/")


def _is_same_file(one: str, other: str) -> bool:
    try:
        return Path(one).samefile(other)
    except OSError:
        return False


def process_identity(pid: int) -> str | None:
    """It differs after every restart, even where a process id is used again."""
    fields = _stat(pid)
    return f"{_read_proc('sys/kernel/random/boot_id').strip()}/{pid}/{fields[19]}" if fields else None


def start_time(pid: int) -> float | None:
    """In seconds since the epoch, rounded up to the clock's next tick."""
    if not (fields := _stat(pid)):
        return None
    booted = time.time() - time.clock_gettime(time.CLOCK_BOOTTIME)
    return booted + (int(fields[19]) + 1) / os.sysconf("SC_CLK_TCK")


def cpu_ticks(pid: int) -> int:
    """The processor time that a process and its descendants have used."""
    stats = {each: _stat(each) for each in process_ids()}
    family = [pid]
    for member in family:
        family.extend(child for child, fields in stats.items() if fields and int(fields[1]) == member)
    return sum(int(ticks) for member in family for ticks in stats.get(member, [])[11:15])


def _stat(pid: int) -> list[str]:
    """The fields of /proc/PID/stat that follow the command's name, which may hold spaces."""
    return _read_proc(f"{pid}/stat").rpartition(")")[2].split()


def _read_proc(name: str) -> str:
    try:
        return Path("/proc", name).read_text(errors="replace")
    except OSError:
        return ""
