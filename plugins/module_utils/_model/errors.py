"""The one kind of failure that is shown to the operator as a message, with no traceback."""

from __future__ import annotations


class GpuError(Exception):
    """Its text names the cause and, where one exists, what would work."""
