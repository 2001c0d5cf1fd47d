"""Calls between the lab's processes: one line of JSON each way over a Unix socket."""

from __future__ import annotations

import contextlib
import json
import os
import socket
import threading
import traceback
from collections.abc import Callable, Iterator, Mapping
from pathlib import Path
from typing import Any

from gpulab.errors import LabError

# Where a host sees its own folder of the site, which holds these sockets.
INSIDE = Path("/run/gpulab")
KERNEL = "kernel.sock"
SYSTEMD = "systemd.sock"
NOVA_COMPUTE = "nova-compute.sock"
# In the site's `cloud` folder, this holds a socket for each host's hypervisor, under the host's full name.
PEERS = "hypervisors"


def call(path: Path, operation: str, /, **arguments: object) -> Any:
    with socket.socket(socket.AF_UNIX) as connection:
        try:
            with _shortened(path) as address:
                connection.connect(address)
        except (FileNotFoundError, ConnectionRefusedError) as error:
            raise LabError(f"Nothing is listening on {path}.") from error
        connection.sendall(json.dumps([operation, arguments]).encode() + b"\n")
        with connection.makefile() as stream:
            line = stream.readline()
    if not line:
        raise LabError(f"{path} closed before it answered {operation}.")
    reply = json.loads(line)
    if "error" in reply:
        raise LabError(reply["error"])
    return reply["result"]


def is_served(path: Path) -> bool:
    """A socket's file outlives its server, so only an answer counts."""
    try:
        return bool(call(path, "ping"))
    except (LabError, ConnectionError):
        return False


def serve(path: Path, operations: Mapping[str, Callable[..., object]]) -> None:
    """Answer calls in the background for as long as this process lives."""
    operations = {"ping": lambda: True, **operations}

    def answer(connection: socket.socket) -> None:
        # A caller that has been killed needs no reply.
        with connection, connection.makefile("rb") as stream, contextlib.suppress(ConnectionError):
            operation, arguments = json.loads(stream.readline())
            try:
                reply = {"result": operations[operation](**arguments)}
            except LabError as error:
                reply = {"error": str(error)}
            except Exception:
                reply = {"error": traceback.format_exc()}
            connection.sendall(json.dumps(reply).encode() + b"\n")

    def accept() -> None:
        # Not socketserver: its poll() would stop every green thread of a Nova that runs on eventlet.
        while True:
            threading.Thread(target=answer, args=(listener.accept()[0],), daemon=True).start()

    path.unlink(missing_ok=True)
    listener = socket.socket(socket.AF_UNIX)
    with _shortened(path) as address:
        listener.bind(address)
    listener.listen()
    threading.Thread(target=accept, daemon=True).start()


@contextlib.contextmanager
def _shortened(path: Path) -> Iterator[str]:
    """Name a socket within the 108 bytes that its address may have, however deep the site's folder is."""
    folder = os.open(path.parent, os.O_PATH)
    try:
        yield f"/proc/self/fd/{folder}/{path.name}"
    finally:
        os.close(folder)
