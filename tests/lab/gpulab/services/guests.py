"""Lets a guest of nova-compute run its user data, and serves what that prints as its console log."""

from __future__ import annotations

import base64
import contextlib
import threading
from pathlib import Path
from typing import Any

from nova.api.metadata.base import InstanceMetadata
from nova.virt import configdrive
from nova.virt.libvirt.driver import LibvirtDriver

from gpulab import control
from gpulab.errors import LabError
from gpulab.guest.real import RealGuests

_GUESTS = Path("/var/lib/gpulab-guests")
_REAL = RealGuests(control.INSIDE)
_BOOT_MESSAGES = b"[    0.000000] Linux version 6.1.0\r\n"


def install() -> None:
    spawn = LibvirtDriver.spawn

    def spawn_and_boot(self: Any, context: Any, instance: Any, *arguments: Any, **options: Any) -> None:
        spawn(self, context, instance, *arguments, **options)
        # There is no network, so only a config drive can bring user data.
        if not configdrive.required_by(instance) or not instance.user_data:
            return
        if _REAL.folder.exists():
            _build_config_drive(instance)
        else:
            user_data = base64.b64decode(instance.user_data)
            threading.Thread(target=_boot, args=(instance.name, user_data), daemon=True).start()

    LibvirtDriver.spawn = spawn_and_boot
    LibvirtDriver._create_configdrive = lambda *arguments, **options: None
    LibvirtDriver.get_console_output = lambda self, context, instance: _console(instance)


def _build_config_drive(instance: Any) -> None:
    drive = _REAL.config_drive(instance.uuid)
    partial = drive.with_suffix(".partial")
    with configdrive.ConfigDriveBuilder(
        InstanceMetadata(instance, network_info=instance.get_network_info())
    ) as builder:
        builder.make_drive(str(partial))
    partial.rename(drive)


def _boot(domain: str, user_data: bytes) -> None:
    from gpulab.guest import machine  # It needs Python 3.10, which the oldest Novas do not run on.

    if not user_data.startswith(b"#!") or not machine.settings_of(domain).runs_user_data:
        return
    _GUESTS.mkdir(exist_ok=True)
    script = _GUESTS / f"{domain}.user-data"
    script.write_bytes(user_data)
    interpreter = user_data[2:].partition(b"\n")[0].decode().split()
    with contextlib.suppress(LabError):  # it was deleted before it got that far
        done = machine.run(domain, [*interpreter, str(script)])
        (_GUESTS / f"{domain}.log").write_bytes((done.stdout + done.stderr).replace(b"\n", b"\r\n"))


def _console(instance: Any) -> bytes:
    if _REAL.folder.exists():
        return _written(_REAL.console(instance.uuid))
    return _BOOT_MESSAGES + _written(_GUESTS / f"{instance.name}.log")


def _written(log: Path) -> bytes:
    return log.read_bytes() if log.exists() else b""
