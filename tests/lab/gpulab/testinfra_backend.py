"""Lets testinfra enter a host directly, which is many times quicker than going through Ansible."""

from pathlib import Path
from typing import Any

from testinfra.backend.base import BaseBackend, CommandResult
from testinfra.host import Host


class Backend(BaseBackend):
    NAME = "gpulab"

    def __init__(self, name: str, enter: Path) -> None:
        super().__init__(name)
        self._enter = enter

    def run(self, command: str, *args: str, **kwargs: Any) -> CommandResult:
        return self.run_local("%s /bin/sh -c %s", str(self._enter), self.get_command(command, *args))


def connect(name: str, enter: Path) -> Host:
    backend = Backend(name, enter)
    host = Host(backend)
    backend.set_host(host)
    return host
