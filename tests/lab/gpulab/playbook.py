"""Runs ansible-playbook and reads its recap."""

import os
import re
import subprocess
import sys
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from pathlib import Path

_RECAP = re.compile(r"^(\S+)\s+: ok=\d+\s+changed=(\d+)\s", re.MULTILINE)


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
    lines = []
    with subprocess.Popen(
        [Path(sys.executable).with_name("ansible-playbook"), *arguments],
        env={**inherited, "PYTHONUNBUFFERED": "1", **environment},
        stdin=subprocess.DEVNULL,
        stdout=subprocess.PIPE,
        stderr=subprocess.STDOUT,
        text=True,
    ) as process:
        for line in process.stdout or ():
            lines.append(line)
            if echo:
                print(line, end="", flush=True)
    return PlaybookRun(process.returncode, "".join(lines))
