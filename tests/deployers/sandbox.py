"""Runs a deployer's programs where a mistake can write and reach nothing."""

import os
import shlex
import subprocess
from pathlib import Path

from gpulab.folder import STARTUP

ENVIRONMENTS = (Path(__file__).parents[2] / ".venv/deployers").resolve()
_SYSTEM = ("/usr", "/bin", "/sbin", "/lib", "/lib64", "/etc/alternatives", "/etc/passwd", "/etc/group", "/etc/hosts")


class Sandbox:
    """One of the environments in pins/, without capabilities and with no network but a loopback of its own.

    Only `folder` can be written. `readable` has further paths, or pairs of a path and its place inside.
    """

    def __init__(self, environment, folder, readable=()):
        self.prefix, self.folder = ENVIRONMENTS / environment, Path(folder)
        self.python = self.prefix / "bin/python"
        assert self.python.exists(), f"Run `tests/deployers/environments.sh install {environment}` first."
        paths = (*_SYSTEM, STARTUP, self.prefix, self.python.resolve().parents[1], *readable)
        self._mounts = [path if isinstance(path, tuple) else (path, path) for path in paths]

    def command(self, *words, variables=None):
        environment = {
            "PATH": f"{self.prefix}/bin:/usr/sbin:/usr/bin:/sbin:/bin",
            "HOME": "/tmp",
            "LANG": "C.UTF-8",
            "ANSIBLE_INTERNAL_POLL_INTERVAL": "0.01",
            "ANSIBLE_PIPELINING": "true",
            "ANSIBLE_REMOTE_TMP": "/tmp/ansible",
            "PYTHONPATH": STARTUP,  # it makes Ansible's tasks cheaper
            "GPULAB_BYTECODE": "/tmp/bytecode",
            **(variables or {}),
        }
        options = [
            ("--unshare-all", "--die-with-parent", "--new-session", "--cap-drop", "ALL", "--clearenv"),
            ("--proc", "/proc", "--remount-ro", "/proc", "--dev", "/dev", "--tmpfs", "/tmp"),
            ("--dir", "/sys/class/net/lo"),  # Ansible's facts have only the interfaces that it finds here
            *(("--ro-bind-try", outside, inside) for outside, inside in self._mounts),
            ("--bind", self.folder, self.folder, "--chdir", self.folder, "--remount-ro", "/"),
            *(("--setenv", name, value) for name, value in environment.items()),
        ]
        return ["bwrap", *(str(word) for option in (*options, words) for word in option)]

    def run(self, *words, variables=None, check=True):
        """The result's `stdout` has the errors too."""
        result = subprocess.run(
            self.command(*words, variables=variables),
            stdin=subprocess.DEVNULL,
            stdout=subprocess.PIPE,
            stderr=subprocess.STDOUT,
            text=True,
            check=False,
        )
        assert not (check and result.returncode), f"{shlex.join(map(os.fspath, words))} failed:\n{result.stdout}"
        return result
