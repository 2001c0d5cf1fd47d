"""Runs ansible-playbook and reads its recap."""

import os
import re
import subprocess
import sys
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass
from functools import cache
from pathlib import Path
from subprocess import DEVNULL, PIPE, STDOUT

from gpulab.warm.forking import WarmProcess

_RECAP = re.compile(r"^(\S+)\s+: ok=\d+\s+changed=(\d+)\s", re.MULTILINE)
# By default Ansible looks for results a thousand times a second.
_SETTINGS = {"PYTHONUNBUFFERED": "1", "ANSIBLE_INTERNAL_POLL_INTERVAL": "0.01"}


@dataclass(frozen=True)
class PlaybookRun:
    rc: int
    output: str

    @property
    def changed(self) -> dict[str, int]:
        """The number of changed tasks on each host."""
        return {host: int(count) for host, count in _RECAP.findall(self.output.rpartition("PLAY RECAP")[2])}


def run(arguments: Sequence[str | Path], environment: Mapping[str, str], *, echo: bool) -> PlaybookRun:
    # Under Molecule, ANSIBLE_* would bring in its configuration and its colours.
    inherited = {name: value for name, value in os.environ.items() if not name.startswith("ANSIBLE_")}
    variables = {**inherited, **_SETTINGS, **environment}
    if program := os.environ.get("GPULAB_ANSIBLE_PLAYBOOK"):
        with subprocess.Popen(
            [program, *arguments], env=variables, text=True, stdin=DEVNULL, stdout=PIPE, stderr=STDOUT
        ) as process:
            output = _collect(process.stdout or (), echo)
        return PlaybookRun(process.returncode, output)
    command = [str(word) for word in (Path(sys.executable).with_name("ansible-playbook"), *arguments)]
    reader, writer = os.pipe()
    with _warm_process().start(command, variables, writer) as reply, os.fdopen(reader) as lines:
        os.close(writer)
        output = _collect(lines, echo)
        return PlaybookRun(_warm_process().answer(reply), output)


@cache
def _warm_process() -> WarmProcess:
    return WarmProcess("gpulab.warm.ansible_playbook", os.environ)


def _collect(lines: Iterable[str], echo: bool) -> str:
    collected = []
    for line in lines:
        collected.append(line)
        if echo:
            print(line, end="", flush=True)
    return "".join(collected)
