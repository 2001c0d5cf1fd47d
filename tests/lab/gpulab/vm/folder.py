"""Where things are in a virtual machine's folder."""

from pathlib import Path


class VmFolder:
    def __init__(self, path: Path) -> None:
        self.path = path.resolve()
        self.marker = self.path / ".gpulab-vm"
        self.disk = self.path / "disk.qcow2"
        self.console = self.path / "console.log"
        self.pid = self.path / "qemu.pid"
        self.key = self.path / "key"
        self.ssh_config = self.path / "ssh_config"
        self.inventory = self.path / "inventory.yml"
        self.report = self.path / "report"
