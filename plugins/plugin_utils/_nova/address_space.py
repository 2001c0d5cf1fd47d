"""Whether a guest's physical address space holds its RAM and the BARs of its cards."""

from __future__ import annotations

from collections.abc import Iterable, Mapping

MODE_SPEC = "hw:maxphysaddr_mode"
BITS_SPEC = "hw:maxphysaddr_bits"
PASSTHROUGH_TRAIT = "COMPUTE_ADDRESS_SPACE_PASSTHROUGH"
DEFAULT_BITS = 40

_HOLE_BYTES = 4 << 30


def guest_bits(extra_specs: Mapping[str, str]) -> int | None:
    """None where the guest has those of the host."""
    mode, bits = extra_specs.get(MODE_SPEC), extra_specs.get(BITS_SPEC, "").strip()
    return None if mode == "passthrough" else int(bits) if mode and bits.isdecimal() else DEFAULT_BITS


def vgpu_bar_bytes(framebuffer_mb: int) -> int:
    """A BAR's size is a power of two."""
    return 1 << ((framebuffer_mb << 20) - 1).bit_length() if framebuffer_mb else 0


def bits_needed(ram_mb: int, bar_bytes: Iterable[int]) -> int:
    """BARs lie above RAM and the 32-bit hole, each aligned to its size, and the small ones take one more such slot.

    It is an estimate, set by the one known case: four BARs of 128 GiB outgrow 40 bits from 256 GB of RAM on. Flavors
    write that as anything from 244141 to 262144 MiB, so RAM counts a tenth more.
    """
    large = [1 << (size.bit_length() - 1) for size in bar_bytes if size]
    slot = max(large, default=1)
    start = -(-((ram_mb << 20) * 11 // 10 + _HOLE_BYTES) // slot) * slot
    return (start + sum(large) + slot).bit_length()
