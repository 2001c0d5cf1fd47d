"""A proxy on loopback in front of a site's own APIs, which fails the requests that a test chooses."""

import contextlib
import http.client
import socket
import threading
from dataclasses import dataclass
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer

from gpulab.cloud import accounts
from gpulab.cloud.endpoints import Endpoints

TITLES = {"identity": "Keystone", "compute": "Nova", "placement": "Placement"}


@dataclass(frozen=True)
class Request:
    service: str
    method: str
    path: str
    token: str | None

    @property
    def is_write(self):
        return self.method != "GET" and self.service != "identity"


@dataclass(frozen=True)
class Fault:
    """`answer` is a status, `dropped`, `cut` for half a body, or `silent` for none until the client gives up."""

    answer: int | str
    lands: bool = False


class Proxy:
    """`choose` gets each request once it is last in `requests`, and returns a Fault or None."""

    def __init__(self, site):
        endpoints = Endpoints.load(site.folder)
        ports = {"identity": endpoints.keystone, "compute": endpoints.nova, "placement": endpoints.placement}
        self.servers = {service: self._serve(service, port) for service, port in ports.items()}
        urls = {
            service: endpoints.urls[service].replace(str(ports[service]), str(server.server_port))
            for service, server in self.servers.items()
        }
        self.settings = {
            "auth_type": "v3password",
            "auth": {**accounts.ADMIN.auth(endpoints), "auth_url": urls["identity"]},
            **{f"{service}_endpoint_override": url for service, url in urls.items()},
        }
        self.lock = threading.Lock()
        self.inject()

    def inject(self, choose=lambda request: None):
        self.requests, self.choose = [], choose

    def close(self):
        for server in self.servers.values():
            server.shutdown()
            server.server_close()

    def _serve(self, service, port):
        server = ThreadingHTTPServer(("127.0.0.1", 0), _Handler)
        server.proxy, server.service, server.upstream = self, service, port
        threading.Thread(target=server.serve_forever, daemon=True).start()
        return server


class _Handler(BaseHTTPRequestHandler):
    disable_nagle_algorithm = True

    def relay(self):
        proxy = self.server.proxy
        body = self.rfile.read(int(self.headers.get("Content-Length", 0)))
        with proxy.lock:
            proxy.requests.append(Request(self.server.service, self.command, self.path, self.headers["X-Auth-Token"]))
            fault = proxy.choose(proxy.requests[-1])
        status, headers, answer = self.forward(body) if not fault or fault.lands else (200, [], b"{}")
        match fault and fault.answer:
            case None:
                self.reply(status, headers, answer)
            case "cut":
                self.reply(status, headers, answer[: len(answer) // 2], missing=1 + len(answer) // 2)
            case "silent":
                self.rfile.read()
            case "dropped":
                self.connection.shutdown(socket.SHUT_RDWR)
            case refusal:
                self.reply(refusal, [], b"<html>Go away</html>")

    do_GET = do_PUT = do_POST = do_DELETE = relay

    def forward(self, body):
        with contextlib.closing(http.client.HTTPConnection("127.0.0.1", self.server.upstream)) as upstream:
            upstream.request(self.command, self.path, body, dict(self.headers))
            reply = upstream.getresponse()
            return reply.status, reply.getheaders(), reply.read()

    def reply(self, status, headers, body, missing=0):
        self.send_response_only(status)
        for name, value in headers:
            if name.lower() != "content-length":
                self.send_header(name, value)
        self.send_header("Content-Length", str(len(body) + missing))
        self.end_headers()
        self.wfile.write(body)
