"""Runs the tools that build and start the virtual machine."""

import subprocess
from pathlib import Path

from gpulab.errors import LabError

_LONGEST_COMPLAINT = 4000


def run(*words: str | Path) -> str:
    try:
        done = subprocess.run(words, stdin=subprocess.DEVNULL, capture_output=True, text=True, check=False)
    except FileNotFoundError:
        raise LabError(f"{words[0]} is missing. Run `tools/install.sh tests/lab/vm-apt-packages.txt`.") from None
    if done.returncode:
        complaint = (done.stdout + done.stderr)[-_LONGEST_COMPLAINT:]
        raise LabError(f"`{' '.join(map(str, words))}` exited {done.returncode}:\n{complaint}")
    return done.stdout
