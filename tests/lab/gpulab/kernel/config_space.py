"""A PCI function's `config` and `resource` files."""

import struct

from gpulab.kernel.devices import Function

_SIZE = 256
_RESOURCES = 13  # six BARs, the ROM, and six BARs for VFs
_MEMORY_32, _MEMORY_64_PREFETCHABLE = 0x40200, 0x14220C


def config(function: Function, secondary_bus: int) -> bytes:
    if function.card.dead:
        return b"\xff" * _SIZE
    model = function.model
    space = bytearray(_SIZE)
    # A VF has no ids of its own: the kernel takes them from the PF's SR-IOV capability.
    ids = (0xFFFF, 0xFFFF) if function.is_vf else (model.vendor, model.device)
    command = 0x0004 if function.is_vf else 0x0006
    struct.pack_into("<HHHHI", space, 0, *ids, command, 0, model.class_code << 8 | model.revision)
    space[0x0E] = function.is_bridge | (0x80 if len(function.card.functions) > 1 else 0)
    if function.is_bridge:
        space[0x18:0x1B] = (function.address.bus, secondary_bus, secondary_bus)
    else:
        struct.pack_into("<HH", space, 0x2C, model.subsystem_vendor, model.subsystem_device)
    return bytes(space)


def resource(function: Function) -> bytes:
    """The first BAR has 32 bits. The others have 64, so each of them takes two slots."""
    rows = [(0, 0, 0)] * _RESOURCES
    _, bus, slot, number = function.address
    for index, mib in enumerate(function.model.bars_mib):
        if index == 0:
            position, start, flags = 0, 0x8000_0000 + (bus % 64 << 25) + (slot * 8 + number << 20), _MEMORY_32
        else:
            position, start, flags = 2 * index - 1, (bus + 1 << 40) + (index << 38), _MEMORY_64_PREFETCHABLE
        rows[position] = (start, start + (mib << 20) - 1, flags)
    return "".join(f"0x{start:016x} 0x{end:016x} 0x{flags:016x}\n" for start, end, flags in rows).encode()
