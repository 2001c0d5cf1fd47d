"""A small threaded WSGI server on loopback."""

from __future__ import annotations

import os
import socket
import socketserver
from collections.abc import Callable
from typing import Any
from wsgiref.simple_server import WSGIRequestHandler, WSGIServer


class _Server(socketserver.ThreadingMixIn, WSGIServer):
    daemon_threads = True
    request_queue_size = 256

    def server_bind(self) -> None:
        # Every controller listens on the same port, so the kernel plays the load balancer.
        self.socket.setsockopt(socket.SOL_SOCKET, socket.SO_REUSEPORT, 1)
        self.socket.bind(self.server_address)
        self.server_name, self.server_port = self.socket.getsockname()
        self.setup_environ()


class _Handler(WSGIRequestHandler):
    disable_nagle_algorithm = True

    def log_message(self, *arguments: object) -> None:
        """The applications log their own requests."""


def serve(load: Callable[[], Any]) -> None:
    """Listen first and load afterwards, as Apache does, so that an early request waits."""
    server = _Server(("127.0.0.1", int(os.environ["LISTEN_PORT"])), _Handler)
    server.set_app(load())
    server.serve_forever(poll_interval=60)
