"""The process that waits with its imports done, and the handle by which the lab asks it for a copy."""

import ctypes
import gc
import json
import os
import signal
import socket
import subprocess
import sys
from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import Any, TextIO

from gpulab.errors import LabError

# A copy writes its own command line and environment over these, so that /proc tells the truth about it.
_ROOM = " " * 32768
_LONGEST_REQUEST = 1 << 20


class WarmProcess:
    """It ends when this object's process does."""

    def __init__(self, module: str, environment: Mapping[str, str]) -> None:
        self._module = module
        self._socket, theirs = socket.socketpair(type=socket.SOCK_SEQPACKET)
        with theirs:
            command = [sys.executable, "-Pum", module, _ROOM]
            self._process = subprocess.Popen(command, stdin=theirs.fileno(), env={**environment, "ROOM": _ROOM})

    def start_orphan(self, command: Sequence[str], environment: Mapping[str, str], output: int) -> int:
        """Returns its id. It leads a session, and belongs to PID 1."""
        with self._ask(command, environment, output, orphan=True) as reply:
            return self.answer(reply)

    def start(self, command: Sequence[str], environment: Mapping[str, str], output: int) -> TextIO:
        """Returns the stream from which `answer` reads its exit code."""
        return self._ask(command, environment, output, orphan=False)

    def answer(self, reply: TextIO) -> int:
        if not (text := reply.read()):
            raise LabError(f"{self._module} has died.")
        return int(text)

    def _ask(self, command: Sequence[str], environment: Mapping[str, str], output: int, orphan: bool) -> TextIO:
        request = {"command": command, "environment": environment, "directory": str(Path.cwd()), "orphan": orphan}
        reader, writer = os.pipe()
        socket.send_fds(self._socket, [json.dumps(request).encode()], [output, writer])
        os.close(writer)
        return os.fdopen(reader)


def become_each_program() -> None:
    """Returns only in a copy, which should then run the script `sys.argv[0]`."""
    gc.freeze()  # or each copy's first collection would copy every page
    signal.signal(signal.SIGCHLD, signal.SIG_IGN)
    with socket.socket(fileno=os.dup(0)) as requests:
        while True:
            message, descriptors, _, _ = socket.recv_fds(requests, _LONGEST_REQUEST, 2)
            if not message:
                os._exit(0)
            if os.fork() == 0:
                break
            for descriptor in descriptors:
                os.close(descriptor)
    request, (output, reply) = json.loads(message), descriptors
    signal.signal(signal.SIGCHLD, signal.SIG_DFL)
    if pid := os.fork():
        os.close(output)
        os.write(reply, b"%d" % (pid if request["orphan"] else os.waitstatus_to_exitcode(os.waitpid(pid, 0)[1])))
        os._exit(0)
    _take_on(request, output)
    os.close(reply)  # last, as the asker reads to the end


def _take_on(request: dict[str, Any], output: int) -> None:
    if request["orphan"]:
        os.setsid()
    with Path(os.devnull).open() as nothing:
        os.dup2(nothing.fileno(), 0)
    os.dup2(output, 1)
    os.dup2(output, 2)
    os.close(output)
    os.chdir(request["directory"])
    sys.argv[:] = request["command"]
    os.environ.clear()
    os.environ.update(request["environment"])
    Path("/proc/self/comm").write_text(Path(sys.argv[0]).name)
    bounds = [int(field) for field in Path("/proc/self/stat").read_text().rpartition(")")[2].split()[45:49]]
    _overwrite(bounds[0], bounds[1], [sys.executable, *sys.argv])
    _overwrite(bounds[2], bounds[3], [f"{name}={value}" for name, value in os.environ.items()])


def _overwrite(start: int, end: int, strings: Sequence[str]) -> None:
    text = os.fsencode("\0".join(strings))[: end - start - 1]
    ctypes.memmove(start, text.ljust(end - start, b"\0"), end - start)
