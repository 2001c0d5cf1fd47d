"""The serial number in a card's extended config space."""

import struct

import pytest

from ansible_collections.gpufleet.compute.plugins.module_utils._host.pci import parse_serial

SERIAL, ERROR_REPORTING = 0x0003, 0x0001


def config(*capabilities):
    """Each is its offset, its id, the next one's offset, and its body."""
    space = bytearray(4096)
    for offset, kind, following, body in capabilities:
        struct.pack_into("<IQ", space, offset, following << 20 | 1 << 16 | kind, body)
    return bytes(space)


@pytest.mark.parametrize(
    ("space", "expected"),
    [
        (config((0x100, ERROR_REPORTING, 0xE00, 7), (0xE00, SERIAL, 0, 0x48B02D0102030405)), "48b02d0102030405"),
        (config((0x100, SERIAL, 0, 0)), None),
        (config((0x100, SERIAL, 0, 2**64 - 1)), None),
        (config((0x100, ERROR_REPORTING, 0x100, 7)), None),
        (config((0x100, ERROR_REPORTING, 0xFFC, 7)), None),
        (config(), None),
        (b"\xff" * 4096, None),
        (bytes(64), None),
    ],
    ids=["found", "zero", "all-ones", "loop", "past-the-end", "none", "dead", "not-root"],
)
def test_only_a_real_serial_number_counts(space, expected):
    read = lambda offset, size: space[offset : offset + size]  # noqa: E731
    assert parse_serial(read) == expected
