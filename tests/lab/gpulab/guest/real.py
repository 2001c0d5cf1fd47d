"""The files through which a simulated host and real guests outside it meet."""

from __future__ import annotations

from pathlib import Path


class RealGuests:
    """While its folder exists, Nova builds real config drives and serves the consoles of real guests."""

    def __init__(self, host_folder: Path) -> None:
        self.folder = host_folder / "real"
        self.libvirt_socket = self.folder / "libvirt-sock"
        self.libvirt_uri = f"qemu+unix:///session?socket={self.libvirt_socket}"

    def config_drive(self, server_id: str) -> Path:
        return self.folder / f"{server_id}.iso"

    def console(self, server_id: str) -> Path:
        return self.folder / f"{server_id}.log"

    def servers(self) -> list[str]:
        """The ids of those whose config drive is complete."""
        return [drive.stem for drive in self.folder.glob("*.iso")]
