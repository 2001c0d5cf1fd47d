"""What a test can do to a virtual machine that is up."""

import json
import shlex
import subprocess
from collections.abc import Mapping, Sequence
from functools import cached_property
from pathlib import Path
from typing import Any

import testinfra

from gpulab import playbook
from gpulab.errors import LabError
from gpulab.vm.access import HOST
from gpulab.vm.folder import VmFolder
from gpulab.waiting import wait_for

_BOOT_SECONDS = 900
_BOOT_ID = "cat /proc/sys/kernel/random/boot_id"


class Vm:
    def __init__(self, path: Path) -> None:
        self.folder = VmFolder(path)
        if not self.folder.ssh_config.exists():
            raise LabError(f"No virtual machine is up in {self.folder.path}.")
        self.ssh = ["ssh", "-F", str(self.folder.ssh_config), HOST]

    @cached_property
    def testinfra(self) -> Any:
        return testinfra.get_host(f"ssh://{HOST}", ssh_config=str(self.folder.ssh_config), timeout=60)

    def run(
        self, command: str | Sequence[str], *, check: bool = True, stdin: str = "", timeout: float = 600
    ) -> subprocess.CompletedProcess[str]:
        """Run a shell line or an argument list as root."""
        line = command if isinstance(command, str) else shlex.join(command)
        result = subprocess.run(
            [*self.ssh, line], input=stdin, capture_output=True, text=True, timeout=timeout, check=False
        )
        if check and result.returncode:
            raise LabError(f"{HOST}: {command!r} exited {result.returncode}:\n{result.stdout}{result.stderr}")
        return result

    def playbook(
        self, name: str | Path, *arguments: str, variables: Mapping[str, object] | None = None
    ) -> playbook.PlaybookRun:
        extra = ["--extra-vars", json.dumps(variables or {})]
        return playbook.run(["--inventory", self.folder.inventory, *extra, *arguments, name], {}, echo=False)

    def reboot(self) -> None:
        before = self.run(_BOOT_ID).stdout
        self.run("systemctl reboot", check=False)  # The connection may end before the command does.
        self.wait_for_boot(after=before)

    def wait_for_boot(self, after: str = "") -> None:
        """Until systemd has started all that it will, in another boot than the one with the id `after`."""

        def is_up() -> bool:
            return self.run(_BOOT_ID, check=False).stdout not in ("", after)

        try:
            wait_for(is_up, "the virtual machine to boot", _BOOT_SECONDS, interval=2)
        except LabError as error:
            console = self.folder.console.read_text(errors="replace").splitlines()
            raise LabError("\n".join([f"{error} Its console ends with:", *console[-30:]])) from None
        self.run("systemctl is-system-running --wait", check=False, timeout=_BOOT_SECONDS)
