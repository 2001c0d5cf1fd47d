"""The one kind of failure that is shown to the operator as a message, with no traceback."""

from __future__ import annotations

import contextlib
from collections.abc import Iterator


class GpuError(Exception):
    """Its text names the cause and, where one exists, what would work."""

    def __init__(self, message: str, *, address: str | None = None) -> None:
        super().__init__(message)
        self.address = address  # of the card or VF that it concerns


@contextlib.contextmanager
def concerning(address: str) -> Iterator[None]:
    """Note on any error inside that it concerns this card."""
    try:
        yield
    except GpuError as error:
        error.address = error.address or address
        raise


class BusyError(GpuError):
    """Servers keep a host from being emptied, and nothing is broken."""


class MoveFailedError(GpuError):
    """A move did not take place, and the server is on the host that it was on."""
