"""Starts QEMU on a throw-away copy of the image, and ends it."""

import contextlib
import os
import select
import shutil
import signal
from pathlib import Path

from gpulab.errors import LabError
from gpulab.vm import access, hardware, image
from gpulab.vm.commands import run
from gpulab.vm.folder import VmFolder
from gpulab.vm.handle import Vm


def up(folder: VmFolder) -> None:
    if folder.path.exists():
        raise LabError(f"{folder.path} exists. Take it down first, or name another folder.")
    folder.path.mkdir(parents=True)
    folder.marker.touch()
    try:
        image.make_overlay(folder.disk)
        _start_qemu(folder)
        Vm(folder.path).wait_for_boot()
    except BaseException:
        down(folder)
        raise


def down(folder: VmFolder) -> None:
    if not folder.path.exists():
        return
    if not folder.marker.exists():
        raise LabError(f"{folder.path} is not the folder of a virtual machine, so it stays.")
    _end_qemu(folder)
    shutil.rmtree(folder.path)


def _start_qemu(folder: VmFolder) -> None:
    run(
        *("qemu-system-x86_64", *hardware.qemu_arguments()),
        *("-drive", f"file={folder.disk},if=virtio,cache=unsafe"),
        *access.prepare(folder),
        *("-device", "virtio-rng-pci"),
        *("-serial", f"file:{folder.console}", "-pidfile", folder.pid, "-daemonize"),
    )


def _end_qemu(folder: VmFolder) -> None:
    with contextlib.suppress(FileNotFoundError, ProcessLookupError), contextlib.ExitStack() as stack:
        pid = int(folder.pid.read_text())
        process = os.pidfd_open(pid)
        stack.callback(os.close, process)
        # After a crash, the number may be a stranger's by now.
        if os.fsencode(folder.pid) in Path(f"/proc/{pid}/cmdline").read_bytes().split(b"\0"):
            signal.pidfd_send_signal(process, signal.SIGKILL)
            if not select.select([process], [], [], 60)[0]:
                raise LabError(f"QEMU, process {pid}, will not end.")
