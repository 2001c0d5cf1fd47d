"""As much of Glance as a snapshot needs. Each image's record is a file, so it outlasts a reboot. No data is kept."""

from __future__ import annotations

import json
import threading
import uuid
from datetime import UTC, datetime
from http import HTTPStatus
from pathlib import Path
from typing import Any

from gpulab.folder import CLOUD_INSIDE

IMAGE_ID = "6c0b1a52-7f3e-4d0a-9b1c-5e2f8a4d7c90"

_STORE = CLOUD_INSIDE / "images"
_CONTENT = {"status": "active", "size": 1024, "checksum": "0" * 32}
_IMAGE = {
    "id": IMAGE_ID,
    "name": "lab",
    "visibility": "public",
    "protected": False,
    "owner": "lab",
    "tags": [],
    "disk_format": "raw",
    "container_format": "bare",
    "min_disk": 0,
    "min_ram": 0,
    "created_at": "2025-01-01T00:00:00Z",
    "updated_at": "2025-01-01T00:00:00Z",
    **_CONTENT,
}
SCHEMA = {"name": "image", "properties": {name: {} for name in _IMAGE}, "additionalProperties": {"type": "string"}}
MEMBER_SCHEMA = {"name": "member", "properties": {}}

_turn = threading.Lock()


def answer(method: str, path: list[str], body: bytes) -> tuple[HTTPStatus, object]:
    """Answer a request for what lies below /v2/images."""
    with _turn:
        images = {image["id"]: image for image in [_IMAGE, *_snapshots()]}
        if not path and method == "POST":
            return HTTPStatus.CREATED, _create(json.loads(body))
        if not path:
            return HTTPStatus.OK, {"images": list(images.values())}
        if path[0] not in images:
            return HTTPStatus.NOT_FOUND, {"message": f"No image found with ID {path[0]}"}
        if method == "GET" and len(path) == 1:
            return HTTPStatus.OK, images[path[0]]
        if path[0] == IMAGE_ID:
            return HTTPStatus.FORBIDDEN, {"message": "The lab's own image can only be shown."}
        return _change(images[path[0]], (method, *path[1:]), body)


def _create(fields: dict[str, Any]) -> dict[str, Any]:
    empty = {"status": "queued", "size": None, "checksum": None, "visibility": "private"}
    now = datetime.now(UTC).strftime("%Y-%m-%dT%H:%M:%S.%fZ")
    return _save({**_IMAGE, **empty, **fields, "id": str(uuid.uuid4()), "created_at": now, "updated_at": now})


def _change(image: dict[str, Any], request: tuple[str, ...], body: bytes) -> tuple[HTTPStatus, object]:
    if request == ("PATCH",):
        for change in json.loads(body):
            name = change["path"].lstrip("/")
            if change["op"] == "remove":
                image.pop(name, None)
            else:
                image[name] = change["value"]
        return HTTPStatus.OK, _save(image)
    if request == ("PUT", "file"):
        _save({**image, **_CONTENT})
        return HTTPStatus.NO_CONTENT, None
    # An administrator's snapshot is shared with the server's project. Here every image is open to all.
    if request == ("POST", "members"):
        return HTTPStatus.OK, {"image_id": image["id"], "member_id": json.loads(body)["member"], "status": "pending"}
    if request == ("DELETE",):
        _file(image).unlink()
        return HTTPStatus.NO_CONTENT, None
    return HTTPStatus.NOT_FOUND, {"message": "The lab does not imitate this call."}


def _snapshots() -> list[dict[str, Any]]:
    return [json.loads(path.read_text()) for path in sorted(_STORE.glob("*.json"))]


def _save(image: dict[str, Any]) -> dict[str, Any]:
    _STORE.mkdir(exist_ok=True)
    _file(image).write_text(json.dumps(image))
    return image


def _file(image: dict[str, Any]) -> Path:
    return _STORE / f"{image['id']}.json"
