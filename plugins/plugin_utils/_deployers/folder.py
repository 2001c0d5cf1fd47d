"""gpu_nova_deployer_dir, on the controller. This is the only file of its package that does I/O."""

from __future__ import annotations

import contextlib
import fcntl
import os
from collections.abc import Callable, Iterator
from pathlib import Path
from threading import Timer

from ...module_utils._model.errors import GpuError
from ...module_utils._nova_conf.ini import LARGEST_FILE, read_text, to_bytes
from ...module_utils._system import write_atomically
from .openstack_ansible.ansible_vars import INVENTORY

_OTHER_USERS = 0o077
_LARGEST_INVENTORY = 64 * 2**20
_SILENT_SECONDS = 10


class Folder:
    def __init__(self, path: str) -> None:
        self.path = Path(path)
        if not os.access(self.path, os.R_OK | os.X_OK) or not self.path.is_dir():
            raise GpuError(f"gpu_nova_deployer_dir is {path}, which is no folder that the Ansible controller can read.")

    def read(self, path: str) -> str | None:
        file = self.path / path
        largest = _LARGEST_INVENTORY if path == INVENTORY else LARGEST_FILE
        return read_text(str(file), largest) if file.is_file() else None

    def glob(self, pattern: str) -> list[str]:
        return sorted(str(path.relative_to(self.path)) for path in self.path.glob(pattern))

    def require_writable(self, path: str) -> None:
        nearest = next(folder for folder in (self.path / path).resolve().parents if folder.exists())
        if not os.access(nearest, os.W_OK):
            raise GpuError(f"{nearest} is not writable. Run Ansible as the user who owns the deployer's files.")

    def require_unshared(self, path: str) -> None:
        """For a path that starts with FOLDER/HOST. Hosts that share it through a link would overwrite each other."""
        folder, host = Path(path).parts[:2]
        top, real = (self.path / folder).resolve(), (self.path / path).resolve()
        if not real.is_relative_to(top / host):
            raise GpuError(f"{path} must hold one host's settings, but leads to {real}. Replace the link with a copy.")
        for link in (*top.glob("*"), *top.glob("*/*")):
            if link.is_symlink() and not link.is_relative_to(top / host) and real.is_relative_to(link.resolve()):
                raise GpuError(f"{path} must hold one host's settings, but {link} leads there. Replace it with a copy.")

    def write(self, path: str, text: str, mode: int) -> None:
        """A file that exists keeps its mode, unless the text is for its owner alone."""
        file = self.path / path
        if file.exists() and not mode & _OTHER_USERS:
            try:
                file.chmod(file.stat().st_mode & ~_OTHER_USERS)
            except OSError as error:
                raise GpuError(f"Could not hide {file} from other users: {error.strerror}.") from error
        write_atomically(file, to_bytes(text), mode)

    @contextlib.contextmanager
    def locked(self, show: Callable[[str], None]) -> Iterator[None]:
        """Hosts that share a file are served by forks that run side by side. Only a long wait is shown."""
        descriptor = os.open(self.path, os.O_RDONLY)
        notice = Timer(_SILENT_SECONDS, show, [f"Waiting for another run, which is using {self.path}."])
        try:
            notice.start()
            fcntl.flock(descriptor, fcntl.LOCK_EX)
            notice.cancel()
            yield
        finally:
            notice.cancel()
            os.close(descriptor)
