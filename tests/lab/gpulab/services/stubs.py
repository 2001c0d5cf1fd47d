"""As much of Glance and Neutron as a server without a network needs: one image, and nothing else."""

from __future__ import annotations

import json
from collections.abc import Callable
from typing import Any

from gpulab.services import web

IMAGE_ID = "6c0b1a52-7f3e-4d0a-9b1c-5e2f8a4d7c90"

_IMAGE = {
    "id": IMAGE_ID,
    "name": "lab",
    "status": "active",
    "visibility": "public",
    "protected": False,
    "owner": "lab",
    "tags": [],
    "disk_format": "raw",
    "container_format": "bare",
    "size": 1024,
    "checksum": "0" * 32,
    "min_disk": 0,
    "min_ram": 0,
    "created_at": "2025-01-01T00:00:00Z",
    "updated_at": "2025-01-01T00:00:00Z",
}


def main() -> None:
    web.serve(lambda: _application)


def _application(environ: dict[str, Any], start_response: Callable[..., object]) -> list[bytes]:
    body = _answer(f"http://{environ['HTTP_HOST']}", environ["PATH_INFO"].strip("/").split("/"))
    found = body is not None and environ["REQUEST_METHOD"] == "GET"
    start_response("200 OK" if found else "404 Not Found", [("Content-Type", "application/json")])
    return [json.dumps(body if found else {"message": "The lab does not imitate this call."}).encode()]


def _answer(base: str, path: list[str]) -> object:
    service, resource = path[0], path[2:]
    if not resource:
        version, prefix = ("v2.9", "v2") if service == "image" else ("v2.0", "v2.0")
        links = [{"rel": "self", "href": f"{base}/{service}/{prefix}/"}]
        return {"versions": [{"id": version, "status": "CURRENT", "links": links}]}
    if service == "network":
        return {resource[0].replace("-", "_"): []} if len(resource) == 1 else None
    return {
        "images": {"images": [_IMAGE]},
        f"images/{IMAGE_ID}": _IMAGE,
        "schemas/image": {
            "name": "image",
            "properties": {name: {} for name in _IMAGE},
            "additionalProperties": {"type": "string"},
        },
    }.get("/".join(resource))
