"""Files that the collection owns whole on a host, and the initramfs that holds copies of some."""

from __future__ import annotations

import contextlib
import errno
import os
from collections.abc import Iterator, Mapping
from pathlib import Path
from typing import NamedTuple, Optional

from .._model.errors import GpuError
from .._system import MIB, Runner, find_tool, remove_file, write_atomically

HEADER = "# Written by gpufleet.compute, which overwrites changes.\n"

_LARGEST = 16 * MIB
_INITRAMFS_STALE = Path("/var/lib/gpufleet/initramfs-stale")
_INITRAMFS_TOOLS = {"update-initramfs": ("-u", "-k", "all"), "dracut": ("--force", "--regenerate-all")}
_INITRAMFS_SECONDS = 1800


class Content(NamedTuple):
    data: bytes
    mode: int = 0o644


Files = Mapping[Path, Optional[Content]]  # None for a file that must not exist


def text(body: str) -> Content:
    return Content(f"{HEADER}{body}".encode())


def read_whole(path: Path, limit: int) -> bytes:
    """Raises OSError, also past the limit. It does not wait for a FIFO."""
    descriptor, content = os.open(path, os.O_RDONLY | os.O_NONBLOCK), bytearray()
    try:
        while chunk := os.read(descriptor, 65536):
            content += chunk
            if len(content) > limit:
                raise OSError(errno.EFBIG, f"It is larger than {limit // 1024} KiB")
    finally:
        os.close(descriptor)
    return bytes(content)


def read(path: Path, limit: int = _LARGEST) -> bytes | None:
    try:
        return read_whole(path, limit)
    except OSError:
        return None


def read_text(path: Path) -> str:
    return (read(path) or b"").decode(errors="replace")


def differing(files: Files) -> Files:
    return {path: content for path, content in files.items() if read(path) != (content.data if content else None)}


def described(files: Files) -> list[str]:
    return [f"{'write' if content else 'remove'} {path}" for path, content in files.items()]


def put(files: Files) -> None:
    for path, content in files.items():
        if content is None:
            remove_file(path)
        elif os.path.lexists(path) and not path.is_file():  # such as a masked unit's link to /dev/null
            raise GpuError(f"{path} is no regular file. Remove it, and run again.")
        else:
            write_atomically(path, content.data, content.mode)
    for path in differing(files):
        raise GpuError(f"{path} does not read as it was written.")


def initramfs_tool() -> str | None:
    return next(filter(find_tool, _INITRAMFS_TOOLS), None)


def initramfs_is_stale() -> bool:
    return _INITRAMFS_STALE.exists()


@contextlib.contextmanager
def rebuilding_initramfs(run: Runner) -> Iterator[None]:
    """Rebuild it after the block. A mark stays until that has worked, so the next run makes up for a failure."""
    tool = initramfs_tool()
    write_atomically(_INITRAMFS_STALE, b"")
    yield
    if tool:
        done = run([find_tool(tool) or tool, *_INITRAMFS_TOOLS[tool]], timeout=_INITRAMFS_SECONDS)
        if done.code:
            raise GpuError(f"{tool} failed. Mend that and run again before any reboot: {done.complaint}")
    remove_file(_INITRAMFS_STALE)
