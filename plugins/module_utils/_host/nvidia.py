"""NVIDIA's vGPU host driver: its tools, its guard against unbinding, and how it names types."""

from __future__ import annotations

import contextlib
import re
from pathlib import Path

from .._model.address import parse_address
from .._model.errors import GpuError
from .._model.hardware import VgpuType
from .._system import Runner, find_tool
from . import sysfs

DRIVER = "nvidia"

_GPUS = Path("/proc/driver/nvidia/gpus")
_SRIOV_MANAGE_SECONDS = 180


def find_sriov_manage() -> str | None:
    return find_tool("sriov-manage", "/usr/lib/nvidia")


def vgpu_driver_version() -> str | None:
    if not (sysfs.MODULES / "nvidia_vgpu_vfio").is_dir():
        return None
    return sysfs.read(sysfs.MODULES / "nvidia/version") or "unknown"


def is_mig_backed(type_name: str) -> bool:
    """Those names hold the slices as well as the size, as in A100-2-10C."""
    return re.search(r"-\d-\d+[A-Z]+$", type_name) is not None


def supported_types(run: Runner) -> dict[str, tuple[VgpuType, ...]]:
    """Each card's types by its address, or nothing where nvidia-smi is missing or fails."""
    tool = find_tool("nvidia-smi")
    if tool:
        with contextlib.suppress(GpuError):
            return parse_supported_types(run([tool, "vgpu", "-s", "-v"]).stdout)
    return {}


def parse_supported_types(output: str) -> dict[str, tuple[VgpuType, ...]]:
    _, *parts = re.split(r"^GPU ([0-9A-Fa-f:.]+)\s*$", output, flags=re.MULTILINE)
    return {
        parse_address(address): tuple(filter(None, map(_parse_type, re.split(r"(?=vGPU Type ID)", listing))))
        for address, listing in zip(parts[::2], parts[1::2])
    }


def _parse_type(block: str) -> VgpuType | None:
    fields = {key.strip(): value.strip() for key, _, value in (line.partition(":") for line in block.splitlines())}
    try:
        return VgpuType(
            id=f"nvidia-{int(fields['vGPU Type ID'], 16)}",
            name=fields["Name"],
            capacity=int(fields["Max Instances"]),
            framebuffer_mb=int(fields["FB Memory"].removesuffix("MiB")),
            mig_backed=is_mig_backed(fields["Name"]),
        )
    except (KeyError, ValueError):
        return None


def device_node(address: str) -> str | None:
    minor = re.search(r"Device Minor:\s*(\d+)", sysfs.read(_GPUS / address / "information") or "")
    return f"/dev/nvidia{minor[1]}" if minor else None


def lock_for_unbind(address: str) -> None:
    """Without the lock, unbinding a card that a client has open never returns."""
    lock = _GPUS / address / "unbindLock"
    if lock.exists():
        sysfs.write(lock, "1")
        if sysfs.read(lock) != "1":
            raise GpuError(f"NVIDIA's driver will not let go of {address}. Stop its clients, such as DCGM.")


def manage_vfs(address: str, enable: bool, run: Runner) -> None:
    tool = find_sriov_manage()
    if not tool:
        raise GpuError(f"The VFs of {address} need sriov-manage, which comes with NVIDIA's vGPU host driver.")
    done = run([tool, "-e" if enable else "-d", address], timeout=_SRIOV_MANAGE_SECONDS)
    if done.code:
        raise GpuError(f"sriov-manage failed on {address}: {done.complaint}")
