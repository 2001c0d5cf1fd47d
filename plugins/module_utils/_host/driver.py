"""Installing NVIDIA's vGPU host driver. It takes over at the next boot."""

from __future__ import annotations

import contextlib
import platform
import re
import tempfile
from collections.abc import Iterator
from pathlib import Path

from .._model.errors import GpuError
from .._model.hardware import NVIDIA_DRIVER, HostFacts, LibvirtState
from .._model.wording import listing
from .._system import Runner, find_tool
from . import driver_package, files, kernel, nvidia, sysfs

_NOUVEAU = {Path("/etc/modprobe.d/gpufleet-nouveau.conf"): files.text("blacklist nouveau\noptions nouveau modeset=0\n")}


def is_installed(facts: HostFacts, version: str) -> bool:
    """One that is loaded and not on disk comes from elsewhere, such as a container."""
    return version == ((facts.kernel and facts.kernel.installed_vgpu_driver) or facts.vgpu_driver)


def refuse_upgrade_under_guests(facts: HostFacts, version: str) -> None:
    """Stopped guests lose nothing: the boot unit brings their vGPUs back."""
    if not facts.vgpu_driver:
        return
    lead = f"Cannot change NVIDIA's driver from {facts.vgpu_driver} to {version}"
    if facts.libvirt.state is LibvirtState.UNREACHABLE:
        raise GpuError(f"{lead}: libvirt cannot say whether guests use it ({facts.libvirt.error}). Start libvirt.")
    cards = [card for card in facts.cards if card.driver == NVIDIA_DRIVER]
    vgpus = {vgpu.device for card in cards for vgpu in card.vgpus}
    guests = [str(each) for each in facts.libvirt.domains if each.running and vgpus & {*each.mdevs, *each.pci_devices}]
    if users := guests or [str(process) for process in facts.processes if vgpus & set(process.devices)]:
        raise GpuError(f"{lead}: it is used by {listing(users)}. Stop or move that first.")


def install(facts: HostFacts, source: Path, version: str, run: Runner, *, check_mode: bool) -> list[str]:
    if not re.fullmatch(nvidia.VERSION, version):
        raise GpuError(f"{version!r} is no version of NVIDIA's driver, such as 550.90.05.")
    if is_installed(facts, version):
        return []
    refuse_upgrade_under_guests(facts, version)
    blocking = files.differing(_NOUVEAU)
    step = f"install NVIDIA's vGPU host driver {version}"
    if check_mode:
        return [*files.described(blocking), step]
    with _scratch_folder() as folder, _noting_reboot(run):
        package = driver_package.unpack(source, Path(folder))
        waits = driver_package.loads_modules(package, version) and not _unload_nouveau(run)
        if blocking or not waits:
            with files.rebuilding_initramfs(run):
                files.put(blocking)
                if not waits:
                    driver_package.install(package, version, run)
                    _read_back(version, run)
    return files.described(blocking) + ([] if waits else [step])


def _scratch_folder() -> tempfile.TemporaryDirectory[str]:
    try:
        return tempfile.TemporaryDirectory(prefix="gpufleet-", dir="/var/tmp")  # /tmp may be small
    except OSError as error:
        raise GpuError(f"Could not make a folder in /var/tmp: {error.strerror}.") from error


@contextlib.contextmanager
def _noting_reboot(run: Runner) -> Iterator[None]:
    """The note comes first, in case the run is cut short. A failure that left the driver as it was takes it back."""
    before = nvidia.installed_vgpu_driver(run)
    is_news = kernel.note_reboot_needed()
    try:
        yield
    except GpuError:
        if is_news and nvidia.installed_vgpu_driver(run) == before:
            kernel.forget_reboot_needed()
        raise


def _unload_nouveau(run: Runner) -> bool:
    """The kernel refuses while a console or a program uses it. Then it takes a reboot before the installation too."""
    module = sysfs.MODULES / "nouveau"
    if module.is_dir():
        run([find_tool("modprobe") or "modprobe", "-r", "nouveau"])
    return not module.is_dir()


def _read_back(version: str, run: Runner) -> None:
    found = nvidia.installed_vgpu_driver(run)
    if found is None:
        raise GpuError(
            f"The driver's installation reported success, but the kernel {platform.release()} has no module "
            "nvidia_vgpu_vfio. Check that it is the host's driver, and that it supports this kernel."
        )
    if found != version:
        raise GpuError(f"The file held the driver {found}, not {version}, and that is now installed.")
