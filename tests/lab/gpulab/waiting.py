"""Waiting on a condition, with a deadline."""

from __future__ import annotations

import time
from collections.abc import Callable
from typing import TypeVar

from gpulab.errors import LabError

T = TypeVar("T")


def wait_for(condition: Callable[[], T | None], what: str, timeout: float = 60, interval: float = 0.05) -> T:
    """Return the first true value of `condition`."""
    deadline = time.monotonic() + timeout
    while not (result := condition()):
        if time.monotonic() > deadline:
            raise LabError(f"Gave up after {timeout:g} s of waiting for {what}.")
        time.sleep(interval)
    return result
