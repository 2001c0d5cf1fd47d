"""NVIDIA's kernel modules on disk, for the running kernel and for the one that boots next."""

from __future__ import annotations

import platform
import re
from pathlib import Path

from .._model.hardware import NVIDIA_DRIVER
from .._model.kernel import NextKernel
from .._system import Runner, find_tool

VGPU_MODULES = (NVIDIA_DRIVER, "nvidia_vgpu_vfio")

_BOOT = Path("/boot")
_MODULES = Path("/lib/modules")


def next_release() -> str:
    releases = (path.name.removeprefix("vmlinuz-") for path in _BOOT.glob("vmlinuz-*"))
    installed = [release for release in releases if (_MODULES / release).is_dir()]  # a rescue image has no modules
    return max(installed, key=release_order, default=platform.release())


def release_order(release: str) -> list[int]:
    return [int(number) for number in re.findall(r"\d+", release)]


def build_folder(release: str) -> Path:
    """It exists where the kernel's headers are installed."""
    return _MODULES / release / "build"


def module_field(run: Runner, release: str, module: str, field: str) -> str | None:
    """What modinfo says. None where that kernel lacks the module, or the module lacks the field."""
    modinfo = find_tool("modinfo")
    done = run([modinfo, "-k", release, "-F", field, module]) if modinfo else None
    return (done.stdout.strip() or None) if done and not done.code else None


def read_next_kernel(run: Runner, installed: str, *, secure_boot: bool) -> NextKernel:
    """`installed` is the version on disk for the running kernel."""
    release = next_release()
    version = installed if release == platform.release() else module_field(run, release, VGPU_MODULES[-1], "version")
    is_signed = secure_boot and all(module_field(run, release, module, "sig_key") for module in VGPU_MODULES)
    return NextKernel(release, version, is_signed)
