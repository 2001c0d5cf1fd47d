"""Calls between the lab's processes: one line of JSON each way over a Unix socket."""

from __future__ import annotations

import contextlib
import json
import os
import socket
import socketserver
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

    class Handler(socketserver.StreamRequestHandler):
        def handle(self) -> None:
            operation, arguments = json.loads(self.rfile.readline())
            try:
                reply = {"result": operations[operation](**arguments)}
            except LabError as error:
                reply = {"error": str(error)}
            except Exception:
                reply = {"error": traceback.format_exc()}
            self.wfile.write(json.dumps(reply).encode() + b"\n")

    class Server(socketserver.ThreadingUnixStreamServer):
        daemon_threads = True
        request_queue_size = 128

    path.unlink(missing_ok=True)
    with _shortened(path) as address:
        server = Server(address, Handler)
    threading.Thread(target=server.serve_forever, args=(None,), daemon=True).start()


@contextlib.contextmanager
def _shortened(path: Path) -> Iterator[str]:
    """Name a socket within the 108 bytes that its address may have, however deep the site's folder is."""
    folder = os.open(path.parent, os.O_PATH)
    try:
        yield f"/proc/self/fd/{folder}/{path.name}"
    finally:
        os.close(folder)
