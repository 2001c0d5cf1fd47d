"""Runs a command on a host as if inside one of its guests: with that guest's /sys, nvidia-smi and console."""

import json
import re
import subprocess
import sys
import tempfile
from collections.abc import Sequence
from dataclasses import dataclass, replace
from pathlib import Path

from gpulab import catalogue, control
from gpulab.errors import LabError
from gpulab.host.fabric_manager import can_run_cuda

# In a host's folder. ANY_GUEST's settings hold for every guest that has none of its own.
SETTINGS_FOLDER, ANY_GUEST = "guests", "any"

_DRIVER_VERSION = "550.90.07"
_PLAIN_CARD_GIB = 12
_FABRIC_STATES = {True: ("Completed", "Success"), False: ("In Progress", "N/A"), None: ("N/A", "N/A")}
_ENTER = """set -e
mount --bind "$0/sys" /sys
mount --bind /dev/null "$0/dev/null"
mount --bind /dev/urandom "$0/dev/urandom"
mount --rbind "$0/dev" /dev
PATH=$0/bin:$PATH exec "$@"
"""


@dataclass(frozen=True)
class Settings:
    driver: str | None = "nvidia"
    licence: str = "Licensed (Expiry: 2030-1-1 0:0:0 GMT)"
    lost_devices: int = 0  # how many of its domain's devices are missing from its bus
    agent: str = "absent"  # or running, stopped, blocked, real
    runs_user_data: bool = True


@dataclass(frozen=True)
class Device:
    ids: tuple[str, ...]  # vendor, device and class, as sysfs spells them
    name: str = ""
    is_vgpu: bool = False
    has_fabric: bool | None = None  # None for a GPU that is on no board with NVSwitches

    @property
    def is_nvidia_gpu(self) -> bool:
        return self.ids[0] == "0x10de" and self.ids[2].startswith("0x03")

    @property
    def gib(self) -> int:
        if self.is_vgpu:
            return int(re.findall(r"-(\d+)[A-Z]", self.name)[-1])
        models = [model for model in catalogue.models().values() if model.product == self.name]
        return max((kind.gib for model in models for kind in model.vgpu_types), default=_PLAIN_CARD_GIB)


# QEMU's host bridge, its ISA bridge, a Cirrus display and a virtio disk.
_BUILT_IN = [
    Device(("0x8086", "0x1237", "0x060000")),
    Device(("0x8086", "0x7000", "0x060100")),
    Device(("0x1013", "0x00b8", "0x030000")),
    Device(("0x1af4", "0x1001", "0x010000")),
]


def settings_of(domain: str) -> Settings:
    files = (control.INSIDE / SETTINGS_FOLDER / f"{name}.json" for name in (domain, ANY_GUEST))
    return next((Settings(**json.loads(file.read_text())) for file in files if file.exists()), Settings())


def running_domain(name_or_uuid: str) -> tuple[str, list[Device]]:
    for domain in control.call(control.INSIDE / control.KERNEL, "domains"):
        if name_or_uuid in (domain["name"], domain["uuid"]):
            if not domain["running"] or domain["paused"]:
                raise LabError("Requested operation is not valid: domain is not running")
            has_fabric = can_run_cuda([gpu["address"] for gpu in domain["gpus"]])
            return domain["name"], [replace(_device(gpu), has_fabric=has_fabric) for gpu in domain["gpus"]]
    raise LabError(f"failed to get domain '{name_or_uuid}'")


def _device(gpu: dict[str, str]) -> Device:
    """A guest sees the ids of the physical function, for a vGPU too."""
    folder = Path("/sys/bus/pci/devices", gpu["address"])
    ids = tuple((folder / name).read_text().strip() for name in ("vendor", "device", "class"))
    return Device(ids, gpu["name"], is_vgpu=bool(gpu.get("type")))


def run(domain: str, command: Sequence[str], *, capture: bool = True) -> subprocess.CompletedProcess[bytes]:
    """The console is the command's standard output."""
    name, held = running_domain(domain)
    settings = settings_of(name)
    devices = [*_BUILT_IN, *held[settings.lost_devices :]]
    with tempfile.TemporaryDirectory(prefix="guest-") as root:
        _build(Path(root), {f"0000:00:{slot:02x}.0": device for slot, device in enumerate(devices)}, settings)
        entered = ["unshare", "--mount", "/bin/sh", "-c", _ENTER, root, *command]
        return subprocess.run(entered, capture_output=capture, check=False)


def _build(root: Path, bus: dict[str, Device], settings: Settings) -> None:
    for address, device in bus.items():
        folder = root / "sys/bus/pci/devices" / address
        folder.mkdir(parents=True)
        for name, value in zip(("vendor", "device", "class"), device.ids, strict=True):
            (folder / name).write_text(f"{value}\n")
        if device.is_nvidia_gpu and settings.driver:
            (root / "sys/bus/pci/drivers" / settings.driver).mkdir(parents=True, exist_ok=True)
            (folder / "driver").symlink_to(f"../../drivers/{settings.driver}")
    (root / "dev").mkdir()
    (root / "dev/null").touch()
    (root / "dev/urandom").touch()
    (root / "dev/console").symlink_to("/proc/self/fd/1")
    (root / "bin").mkdir()
    gpus = {address: device for address, device in bus.items() if device.is_nvidia_gpu}
    (root / "bin/nvidia-smi").write_text(f"#!/bin/sh\n[ \"$*\" = -q ] && cat <<'END'\n{_query(gpus, settings)}END\n")
    (root / "bin/nvidia-smi").chmod(0o755)


def _query(gpus: dict[str, Device], settings: Settings) -> str:
    """Some of what `nvidia-smi -q` prints, as rows of depth, name and value."""
    rows = [(0, "Driver Version", _DRIVER_VERSION), (0, "Attached GPUs", str(len(gpus)))]
    for address, gpu in gpus.items():
        rows += [(0, f"GPU 0000{address.upper()}", ""), (1, "Product Name", gpu.name)]
        if gpu.is_vgpu:
            rows.append((1, "vGPU Software Licensed Product", ""))
            rows += [(2, "Product Name", "NVIDIA Virtual Compute Server"), (2, "License Status", settings.licence)]
        state, status = _FABRIC_STATES[gpu.has_fabric]
        rows += [(1, "Fabric", ""), (2, "State", state), (2, "Status", status)]
        rows += [(1, "FB Memory Usage", ""), (2, "Total", f"{gpu.gib * 1024} MiB"), (2, "Used", "0 MiB")]
        rows += [(1, "BAR1 Memory Usage", ""), (2, "Total", "256 MiB")]
    indented = (("    " * depth + name, value) for depth, name, value in rows)
    return "".join(f"{name:42}: {value}\n" if value else f"{name}\n" for name, value in indented)


def main() -> int:
    """`DOMAIN COMMAND...`. Like ssh, it exits 255 if the guest cannot be reached."""
    try:
        return run(sys.argv[1], sys.argv[2:], capture=False).returncode
    except LabError as error:
        print(error, file=sys.stderr)
        return 255
