"""Serves a kernel's files through FUSE."""

import itertools
import os
import posixpath
import stat
from pathlib import Path

import mfusepy

from gpulab.kernel.devices import refusal
from gpulab.kernel.server import Kernel
from gpulab.kernel.tree import File, Link, Node

_PAGE = 4096


def serve(kernel: Kernel, mountpoint: Path) -> None:
    """Run until the process ends."""
    # Caching names saves a request for each part of a path. A name that has gone still fails, because whatever
    # is done with it next comes here.
    options = {"entry_timeout": 3600, "attr_timeout": 0, "negative_timeout": 0, "direct_io": True, "allow_other": True}
    mfusepy.FUSE(_Operations(kernel), str(mountpoint), foreground=True, fsname="gpulab", **options)


class _Operations:
    use_ns = True

    def __init__(self, kernel: Kernel) -> None:
        self._kernel = kernel
        self._handles = itertools.count(1)
        self._opened: dict[int, bytes] = {}

    def getattr(self, path: str, handle: int | None = None) -> dict[str, int]:
        node = self._find(path)
        if isinstance(node, Link):
            return {"st_mode": stat.S_IFLNK | 0o777, "st_nlink": 1}
        if isinstance(node, File):
            mode = (0 if node.content is None else 0o444) | (0o200 if node.write else 0)
            return {"st_mode": stat.S_IFREG | mode, "st_nlink": 1, "st_size": max(_PAGE, len(node.content or b""))}
        return {"st_mode": stat.S_IFDIR | 0o755, "st_nlink": 1}

    def access(self, path: str, mode: int) -> None:
        self._find(path)

    def opendir(self, path: str) -> int:
        self._find(path)
        return 0

    def readdir(self, path: str, handle: int) -> list[str]:
        node = self._find(path)
        if isinstance(node, File | Link):
            raise refusal("ENOTDIR")
        return [".", "..", *node]

    def readlink(self, path: str) -> str:
        node = self._find(path)
        if not isinstance(node, Link):
            raise refusal("EINVAL")
        # Like sysfs, always end on the target's own name, even where the target is an ancestor.
        folder, name = posixpath.split(node.target)
        return posixpath.normpath(posixpath.join(posixpath.relpath(folder, posixpath.dirname(path)), name))

    def open(self, path: str, flags: int) -> int:
        node = self._find(path)
        if not isinstance(node, File):
            raise refusal("EISDIR")
        access = flags & os.O_ACCMODE
        if (access != os.O_WRONLY and node.content is None) or (access != os.O_RDONLY and node.write is None):
            raise refusal("EACCES")
        handle = next(self._handles)
        self._opened[handle] = node.content or b""
        return handle

    def create(self, path: str, mode: int) -> int:
        raise refusal("EACCES")

    def read(self, path: str, size: int, offset: int, handle: int) -> bytes:
        return self._opened[handle][offset : offset + size]

    def write(self, path: str, data: bytes, offset: int, handle: int) -> int:
        self._kernel.write(path, data.decode(errors="replace"))
        return len(data)

    def truncate(self, path: str, length: int, handle: int | None = None) -> None:
        """A shell's `>` truncates first, which sysfs ignores."""

    def release(self, path: str, handle: int) -> None:
        del self._opened[handle]

    def _find(self, path: str) -> Node:
        with self._kernel.machine.lock:
            return self._kernel.tree.find(path)
