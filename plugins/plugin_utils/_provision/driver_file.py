"""The driver that the operator keeps on the controller."""

from __future__ import annotations

import hashlib
from functools import cache
from pathlib import Path

from ...module_utils._model.errors import GpuError


@cache
def checked_path(typed: str, checksum: str | None) -> str:
    """Absolute, since Ansible would look for a relative one inside the collection."""
    path = Path(typed).expanduser().absolute()
    algorithm, _, expected = (checksum or "").partition(":")
    try:
        with path.open("rb") as file:
            found = hashlib.file_digest(file, algorithm).hexdigest() if checksum else ""
    except OSError as error:
        raise GpuError(f"gpu_host_driver, {path} on the controller, cannot be read: {error.strerror}.") from error
    if found != expected:
        raise GpuError(f"{path} has the checksum {algorithm}:{found}, which is not gpu_host_driver_checksum.")
    return str(path)
