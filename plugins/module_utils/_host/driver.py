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
from . import driver_package, driver_types, files, kernel, kernel_modules, nvidia, secure_boot, sysfs
from .secure_boot import SigningKey

NOUVEAU_SETTINGS = Path("/etc/modprobe.d/gpufleet-nouveau.conf")

_NOUVEAU = {NOUVEAU_SETTINGS: files.text("blacklist nouveau\noptions nouveau modeset=0\n")}


def is_installed(facts: HostFacts, version: str) -> bool:
    """One that is loaded and not on disk comes from elsewhere, such as a container."""
    return version == ((facts.kernel and facts.kernel.installed_vgpu_driver) or facts.vgpu_driver)


def objection_to_upgrade(facts: HostFacts, version: str) -> str | None:
    """Stopped guests lose nothing: the boot unit brings their vGPUs back."""
    if not facts.vgpu_driver:
        return None
    lead = f"Cannot change NVIDIA's driver from {facts.vgpu_driver} to {version}"
    if facts.libvirt.state is LibvirtState.UNREACHABLE:
        return f"{lead}: libvirt cannot say whether guests use it ({facts.libvirt.error}). Start libvirt."
    cards = [card for card in facts.cards if card.driver == NVIDIA_DRIVER]
    vgpus = {vgpu.device for card in cards for vgpu in card.vgpus}
    guests = [str(each) for each in facts.libvirt.domains if each.running and vgpus & {*each.mdevs, *each.pci_devices}]
    if users := guests or [str(process) for process in facts.processes if vgpus & set(process.devices)]:
        return f"{lead}: it is used by {listing(users)}. Stop or move that first."
    return None


def check(facts: HostFacts, source: Path | None, version: str, key: SigningKey | None, run: Runner) -> list[str]:
    """Raises if the driver would not work after a reboot. Returns what could not be checked. It changes nothing."""
    secure_boot.require_trust(key, run)
    if source is None:
        _require_means_to_build(None)
        return []
    with _scratch_folder() as folder:
        package, content = driver_package.unpack(source, Path(folder)), Path(folder, "content")
        _require_means_to_build(package)
        is_open = driver_package.extract(package, content, run)
        config = next(content.rglob(driver_types.CONFIG_NAME), None) if is_open else None
        if config is None:
            return [f"The vGPU types of the driver {version} were not checked, as its list of them was not found."]
        if lost := list(driver_types.lost_types(facts, driver_types.read_types(config))):
            raise GpuError(f"The driver {version} does not fit the pools: {listing(lost)}. Change those pools first.")
    return []


def _require_means_to_build(package: Path | None) -> None:
    """The installation fetches the headers of the running kernel, and of no other."""
    release = kernel_modules.next_release()
    if release == platform.release() or not driver_package.builds_modules(package):
        return
    if not (kernel_modules.build_folder(release).is_dir() and find_tool("dkms")):
        raise GpuError(
            f"The host boots the kernel {release} next, for which the driver could not be built. "
            "Install that kernel's headers and dkms."
        )


def install(
    facts: HostFacts, source: Path, version: str, run: Runner, *, check_mode: bool, key: SigningKey | None = None
) -> list[str]:
    if not re.fullmatch(nvidia.VERSION, version):
        raise GpuError(f"{version!r} is no version of NVIDIA's driver, such as 550.90.05.")
    if key:
        secure_boot.require_trust(key, run)
    if is_installed(facts, version):
        return _sign_installed(key, run, check_mode=check_mode) if key else []
    if objection := objection_to_upgrade(facts, version):
        raise GpuError(objection)
    settings = files.differing({**_NOUVEAU, **(key.dkms_settings if key else {})})
    step = f"install NVIDIA's vGPU host driver {version}"
    if check_mode:
        return [*files.described(settings), step]
    with _scratch_folder() as folder, _noting_reboot(run):
        package = driver_package.unpack(source, Path(folder))
        waits = driver_package.loads_modules(package, version) and not _unload_nouveau(run)
        if settings or not waits:
            with files.rebuilding_initramfs(run):
                files.put(settings)
                if not waits:
                    _install_package(package, version, key, run)
    return files.described(settings) + ([] if waits else [step])


def _install_package(package: Path, version: str, key: SigningKey | None, run: Runner) -> None:
    driver_package.install(package, version, run, key.installer_options if key else ())
    _read_back(version, run)
    for release in _releases():
        if release != platform.release():
            driver_package.build_for(release, run)
        if key:
            secure_boot.sign_modules(key, release, run)


def _sign_installed(key: SigningKey, run: Runner, *, check_mode: bool) -> list[str]:
    releases = [release for release in _releases() if secure_boot.unsigned_modules(key, release, run)]
    if releases and not check_mode:
        with files.rebuilding_initramfs(run):
            files.put(key.dkms_settings)
            for release in releases:
                secure_boot.sign_modules(key, release, run)
    return [f"sign NVIDIA's modules for the kernel {release}" for release in releases]


def _releases() -> list[str]:
    """The running kernel, and the one that boots next."""
    return list(dict.fromkeys([platform.release(), kernel_modules.next_release()]))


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
