"""Units as systemd reports them."""

from __future__ import annotations

import re
from collections.abc import Iterable
from dataclasses import dataclass
from pathlib import Path

from .._model.errors import GpuError
from .._system import Runner
from .environment import variables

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
    """The units of these names or patterns. There are none where systemd is installed but does not run."""
    result = run(["systemctl", "show", f"--property={_PROPERTIES}", *(f"{name}.service" for name in names)])
    if result.code and Path("/run/systemd/system").is_dir():
        raise GpuError(f"systemd does not say which of Nova's services run: {result.complaint}")
    blocks = [dict(re.findall(r"(?m)^(\w+)=(.*)$", block)) for block in result.stdout.split("\n\n")]
    units = [_unit(block) for block in blocks if block.get("LoadState") in ("loaded", "masked")]
    return {unit.name: unit for unit in units}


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
