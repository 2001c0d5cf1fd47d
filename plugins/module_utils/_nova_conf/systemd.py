"""Units as systemd reports them, and the processes behind them."""

from __future__ import annotations

import os
import re
import time
from collections.abc import Iterable
from dataclasses import dataclass
from pathlib import Path

from .._model.errors import GpuError
from .._system import Runner

_PROPERTIES = "Id,LoadState,ActiveState,SubState,MainPID,ExecStart,Environment,User,WorkingDirectory"
# Older releases of systemd quote nothing, so a quote may stand alone.
_ASSIGNMENT = re.compile(r'"((?:[^"\\]|\\.)*)"?|(\S+)')


@dataclass(frozen=True)
class Unit:
    name: str
    state: str
    substate: str
    pid: int
    exec_start: tuple[str, ...]
    environment: dict[str, str]
    user: str
    directory: str

    @property
    def running(self) -> bool:
        return self.state in ("active", "reloading", "activating") and not self.crashing

    @property
    def crashing(self) -> bool:
        """It has died, and systemd is about to try again."""
        return self.substate.startswith("auto-restart")


def show_units(run: Runner, names: Iterable[str]) -> dict[str, Unit]:
    """Those of the units that exist. There are none where systemd is installed but does not run."""
    result = run(["systemctl", "show", f"--property={_PROPERTIES}", *(f"{name}.service" for name in names)])
    if result.code and Path("/run/systemd/system").is_dir():
        raise GpuError(f"systemd does not say which of Nova's services run: {result.complaint}")
    blocks = [dict(re.findall(r"(?m)^(\w+)=(.*)$", block)) for block in result.stdout.split("\n\n")]
    units = [_unit(block) for block in blocks if block.get("LoadState") in ("loaded", "masked")]
    return {unit.name: unit for unit in units}


def process_strings(pid: int, name: str) -> list[str]:
    """A process's `cmdline` or `environ`; empty if it is gone or is another user's."""
    return [text for text in _read_proc(f"{pid}/{name}").split("\0") if text]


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
    stats = {int(path.name): _stat(int(path.name)) for path in Path("/proc").glob("[0-9]*")}
    family = [pid]
    for member in family:
        family.extend(child for child, fields in stats.items() if fields and int(fields[1]) == member)
    return sum(int(ticks) for member in family for ticks in stats.get(member, [])[11:15])


def _unit(properties: dict[str, str]) -> Unit:
    command = properties.get("ExecStart", "").partition("argv[]=")[2].partition(" ;")[0]
    pid = re.fullmatch(r"\d{1,9}", properties.get("MainPID", ""))
    assignments = (quoted or bare for quoted, bare in _ASSIGNMENT.findall(properties.get("Environment", "")))
    return Unit(
        name=properties.get("Id", "").removesuffix(".service"),
        state=properties.get("ActiveState", ""),
        substate=properties.get("SubState", ""),
        pid=int(pid[0]) if pid else 0,
        exec_start=tuple(command.split()),
        environment=variables(re.sub(r"\\(.)", r"\1", each) for each in assignments),
        user=properties.get("User") or "root",
        directory=properties.get("WorkingDirectory", "").lstrip("-!") or "/",
    )


def variables(assignments: Iterable[str]) -> dict[str, str]:
    """Only those that say where the files are: the rest may hold secrets."""
    pairs = (assignment.partition("=") for assignment in assignments)
    return {name: value for name, _, value in pairs if re.fullmatch(r"HOME|OS_\w+_CONFIG_(DIR|FILES)", name)}


def _stat(pid: int) -> list[str]:
    """The fields of /proc/PID/stat that follow the command's name, which may hold spaces."""
    return _read_proc(f"{pid}/stat").rpartition(")")[2].split()


def _read_proc(name: str) -> str:
    try:
        return Path("/proc", name).read_text(errors="replace")
    except OSError:
        return ""
