"""Serves the imitated Glance, and as much of Neutron as a server without a network needs."""

from __future__ import annotations

import json
from collections.abc import Callable
from http import HTTPStatus
from typing import Any

from gpulab.services import images, web
from gpulab.services.images import IMAGE_ID

__all__ = ["IMAGE_ID", "main"]

# Without this extension, Nova refuses to migrate any PCI device live, even for a server that has no port.
_PORT_BINDINGS = {"alias": "binding-extended", "name": "Port Bindings Extended"}


def main() -> None:
    web.serve(lambda: _application)


def _application(environ: dict[str, Any], start_response: Callable[..., object]) -> list[bytes]:
    status, body = _answer(environ)
    content_type = "text/plain" if body is None else "application/json"
    start_response(f"{status.value} {status.phrase}", [("Content-Type", content_type)])
    return [] if body is None else [json.dumps(body).encode()]


def _answer(environ: dict[str, Any]) -> tuple[HTTPStatus, object]:
    method, path = environ["REQUEST_METHOD"], environ["PATH_INFO"].strip("/").split("/")
    service, resource = path[0], path[2:]
    if service == "image" and resource[:1] == ["images"]:
        return images.answer(method, resource[1:], _body(environ))
    if method == "GET":
        if not resource:
            version, prefix = ("v2.9", "v2") if service == "image" else ("v2.0", "v2.0")
            links = [{"rel": "self", "href": f"http://{environ['HTTP_HOST']}/{service}/{prefix}/"}]
            return HTTPStatus.OK, {"versions": [{"id": version, "status": "CURRENT", "links": links}]}
        if service == "network" and resource == ["extensions"]:
            return HTTPStatus.OK, {"extensions": [_PORT_BINDINGS]}
        if service == "network" and len(resource) == 1:
            return HTTPStatus.OK, {resource[0].replace("-", "_"): []}
        if service == "image" and resource == ["schemas", "image"]:
            return HTTPStatus.OK, images.SCHEMA
        if service == "image" and resource == ["schemas", "member"]:
            return HTTPStatus.OK, images.MEMBER_SCHEMA
    return HTTPStatus.NOT_FOUND, {"message": "The lab does not imitate this call."}


def _body(environ: dict[str, Any]) -> bytes:
    """Glance's client uploads in chunks, which wsgiref does not join."""
    stream = environ["wsgi.input"]
    if environ.get("HTTP_TRANSFER_ENCODING") != "chunked":
        return bytes(stream.read(int(environ.get("CONTENT_LENGTH") or 0)))
    body = b""
    while size := int(stream.readline(), 16):
        body += stream.read(size)
        stream.readline()
    stream.readline()
    return body
