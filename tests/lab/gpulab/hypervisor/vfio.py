"""/dev/vfio, and real processes that hold its files open, so that /proc/*/fd shows who uses a device."""

import os
import shutil
import subprocess
from collections.abc import Iterable
from pathlib import Path

from gpulab.errors import LabError
from gpulab.kernel.holders import Holder
from gpulab.kernel.machine import Machine


class VfioNodes:
    def __init__(self, machine: Machine, folder: Path) -> None:
        self._machine = machine
        self._folder = folder
        self._processes: dict[str, subprocess.Popen[bytes]] = {}

    def refresh(self) -> None:
        """Keep one file for each IOMMU group that holds a VFIO device."""
        if "vfio" not in self._machine.modules:
            shutil.rmtree(self._folder, ignore_errors=True)
            return
        wanted = {"vfio", *(str(group) for group in self._groups().values())}
        self._folder.mkdir(exist_ok=True)
        present = {path.name for path in self._folder.iterdir()}
        for name in wanted - present:
            (self._folder / name).touch(0o600)
        for name in present - wanted:
            (self._folder / name).unlink()

    def open(self, device: str, holder: Holder, command: Iterable[str]) -> None:
        self.refresh()
        group = self._groups().get(device)
        # A card on its own driver is held through that driver's device file, as a monitoring agent would hold it.
        path = self._folder.with_name("nvidiactl") if group is None else self._folder / str(group)
        descriptor = os.open(path, os.O_RDWR | os.O_CREAT, 0o600)
        program, *arguments = command
        self._processes[device] = subprocess.Popen(
            [program, "-c", "read _", *arguments], executable="/bin/sh", stdin=subprocess.PIPE, pass_fds=[descriptor]
        )
        os.close(descriptor)
        self._machine.holders.take(device, holder)

    def hold(self, device: str) -> int:
        """Open a device in a process that libvirt knows nothing about, and return its PID."""
        if device not in self._machine.functions and device not in self._machine.mdevs:
            raise LabError(f"{self._machine.spec.name} has no device {device}.")
        if holder := self._machine.holders.of(device):
            raise LabError(f"{holder.name} already holds {device}.")
        self.open(device, Holder("stray-process"), ["stray-process"])
        return self._processes[device].pid

    def release(self, device: str) -> None:
        if process := self._processes.pop(device, None):
            process.communicate()
        self._machine.holders.release(device)

    def release_all(self) -> None:
        for device in list(self._processes):
            self.release(device)

    def _groups(self) -> dict[str, int | None]:
        functions = {name: each.group for name, each in self._machine.functions.items() if each.is_vfio_device}
        return functions | {uuid: mdev.group for uuid, mdev in self._machine.mdevs.items()}
