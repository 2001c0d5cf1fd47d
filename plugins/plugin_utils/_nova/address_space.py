"""Whether a guest's physical address space holds its RAM and the BARs of its cards."""

from __future__ import annotations

from collections.abc import Iterable

MODE_SPEC = "hw:maxphysaddr_mode"
BITS_SPEC = "hw:maxphysaddr_bits"
PASSTHROUGH_TRAIT = "COMPUTE_ADDRESS_SPACE_PASSTHROUGH"
DEFAULT_BITS = 40


def bits_needed(ram_mb: int, bar_bytes: Iterable[int]) -> int:
    """The firmware puts the BARs in one window above RAM, and aligns it to its own size, a power of two."""
    window = 1 << max(sum(bar_bytes) - 1, 0).bit_length()
    start = -(-(ram_mb << 20) // window) * window
    return (start + window - 1).bit_length()
