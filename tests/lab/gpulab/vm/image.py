"""The disk of the host and its guests: Debian, with the card's driver. It is built without booting or mounting it."""

import shutil
import struct
import tempfile
from pathlib import Path

from gpulab.folder import SOURCE_ROOT, STARTUP
from gpulab.vm import debian
from gpulab.vm.cache import cached
from gpulab.vm.commands import run

_SOURCES = SOURCE_ROOT / "vm"
_STARTUP = STARTUP / "sitecustomize.py"
_SECTOR = 512
_PARTITION_START = 2048
_PARTITION_SECTORS = 3 * 1024**3 // _SECTOR
_BOOT_CODE_BYTES = 440
_PARTITION_TABLE = 446
_BOOTABLE, _LINUX = 0x80, 0x83


def disk() -> Path:
    return cached("img", [Path(__file__), _STARTUP, *(path for path in _SOURCES.rglob("*") if path.is_file())], _build)


def make_overlay(target: Path) -> None:
    """A throw-away copy of the disk."""
    run("qemu-img", "create", "-q", "-f", "qcow2", "-F", "raw", "-b", disk(), target)


def copy_out(path: str, target: Path) -> None:
    run("debugfs", "-R", f'dump {path} "{target}"', f"{disk()}?offset={_PARTITION_START * _SECTOR}")


def _build(target: Path) -> None:
    with tempfile.TemporaryDirectory(prefix="gpulab-image-") as scratch:
        root = Path(scratch, "root")
        root.mkdir()
        run("tar", "--extract", "--numeric-owner", "--file", debian.archive(), "--directory", root)
        shutil.copytree(_SOURCES, root / "usr/src/gpulab")
        shutil.copy(_STARTUP, root / "etc/python3.11")
        run(
            *("unshare", "--mount", "--pid", "--fork", "--mount-proc", f"--root={root}"),
            *("env", "-i", "PATH=/usr/sbin:/usr/bin", "/usr/src/gpulab/setup.sh"),
        )
        target.write_bytes(_boot_sectors(root / "boot/grub/i386-pc"))
        offset, size = _PARTITION_START * _SECTOR, _PARTITION_SECTORS * _SECTOR
        # The features are those of the image's own e2fsprogs, which its GRUB can read.
        mke2fs = ("env", f"MKE2FS_CONFIG={root}/etc/mke2fs.conf", "mke2fs", "-q", "-F", "-t", "ext4")
        run(*mke2fs, "-d", root, "-E", f"offset={offset},nodiscard,lazy_itable_init=0", target, f"{size // 1024}k")


def _boot_sectors(grub: Path) -> bytes:
    """An MBR with one partition, followed by GRUB's core, which is where GRUB's boot code looks for it."""
    mbr = bytearray(_SECTOR)
    mbr[:_BOOT_CODE_BYTES] = (grub / "boot.img").read_bytes()[:_BOOT_CODE_BYTES]
    struct.pack_into("<B3xB3xII", mbr, _PARTITION_TABLE, _BOOTABLE, _LINUX, _PARTITION_START, _PARTITION_SECTORS)
    mbr[-2:] = b"\x55\xaa"
    return bytes(mbr) + (grub / "core.img").read_bytes()
