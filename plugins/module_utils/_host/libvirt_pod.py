"""libvirt in a Kubernetes pod, which shares the host's processes and its /run. The host may have no client."""

from __future__ import annotations

from dataclasses import dataclass
from pathlib import Path

from .._system import find_tool
from . import files

_PID_FILE = Path("/run/libvirtd.pid")


@dataclass(frozen=True)
class LibvirtPod:
    pid: int
    name: str = "libvirt"

    def command(self, *argv: str) -> list[str]:
        return [find_tool("nsenter") or "nsenter", "--target", str(self.pid), "--mount", "--root", *argv]


def find_libvirt_pod() -> LibvirtPod | None:
    """Its programs are run as root, so a name is no proof. Only root can write the file, and share the host's /run."""
    pid = files.read_text(_PID_FILE).strip()
    process = Path("/proc", pid)
    if not pid.isdecimal() or files.read_text(process / "comm").strip() != "libvirtd":
        return None
    try:
        has_own_root = not (process / "root").samefile("/")
        shares_run = (process / "root" / _PID_FILE.relative_to("/")).samefile(_PID_FILE)
        is_roots = process.stat().st_uid == 0
    except OSError:
        return None
    return LibvirtPod(int(pid)) if has_own_root and shares_run and is_roots else None
