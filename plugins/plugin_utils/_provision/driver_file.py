"""The driver that the operator keeps on the controller."""

from __future__ import annotations

import hashlib
from functools import cache
from pathlib import Path

from ...module_utils._model.errors import GpuError
from .._config.host_options import Driver


def absolute_path(typed: str) -> Path:
    """Ansible would look for a relative one inside the collection."""
    return Path(typed).expanduser().absolute()


@cache
def check_driver_file(driver: Driver) -> None:
    if not driver.path:
        return
    path = absolute_path(driver.path)
    algorithm, _, expected = (driver.checksum or "").partition(":")
    try:
        with path.open("rb") as file:
            found = hashlib.file_digest(file, algorithm).hexdigest() if driver.checksum else ""
    except OSError as error:
        raise GpuError(f"gpu_host_driver, {path} on the controller, cannot be read: {error.strerror}.") from error
    if found != expected:
        raise GpuError(f"{path} has the checksum {algorithm}:{found}, which is not gpu_host_driver_checksum.")
