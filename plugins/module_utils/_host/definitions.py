"""What a host keeps about its mdevs while they do not exist: mdevctl's definitions, and our own records."""

from __future__ import annotations

import contextlib
import json
import re
from collections.abc import Container, Iterator
from pathlib import Path
from typing import NamedTuple

from .._model.errors import GpuError
from .._model.layout import Mdev
from .._system import Runner, remove_file, write_atomically
from . import domains, files, mdevs, store

_MDEVCTL = Path("/etc/mdevctl.d")
# Nova before 30 defines none, and a domain's XML has neither an mdev's parent nor its type.
_RECORDS = Path("/var/lib/gpufleet/mdevs")
_LARGEST = 64 * 1024


class Definition(NamedTuple):
    mdev: Mdev
    automatic: bool
    attributes: tuple[tuple[str, str], ...]


def read_definitions() -> list[Definition]:
    """One for each UUID. mdevctl's own wins over a record."""
    return list({each.mdev.uuid: each for folder in (_RECORDS, _MDEVCTL) for each in _read(folder)}.values())


def _read(folder: Path) -> Iterator[Definition]:
    for path in sorted(folder.glob("*:*/[!.]*")):
        with contextlib.suppress(OSError, ValueError, LookupError, TypeError, AttributeError, RecursionError, GpuError):
            yield _definition(path)


def _definition(path: Path) -> Definition:
    data = json.loads(files.read_whole(path, _LARGEST))
    mdev = Mdev(path.name, data["mdev_type"], path.parent.name)
    mdevs.check_names(mdev)
    store.check_addresses(mdev.parent)
    attributes = tuple((name, str(value)) for entry in data.get("attrs") or () for name, value in entry.items())
    if not all(re.fullmatch(r"\w[\w.-]*(/\w[\w.-]*)*", name) for name, _ in attributes):
        raise GpuError("An attribute lies outside the mdev's folder.")
    return Definition(mdev, data.get("start") == "auto", attributes)


def record_mdevs() -> None:
    """Note the parent and type of each mdev that exists, in mdevctl's format."""
    recorded = {each.mdev for each in _read(_RECORDS)}
    for mdev in set(mdevs.read_mdevs()) - recorded:
        for elsewhere in _RECORDS.glob(f"*/{mdev.uuid}"):
            remove_file(elsewhere)
        write_atomically(_RECORDS / mdev.parent / mdev.uuid, json.dumps({"mdev_type": mdev.type}).encode())


def prune_records(keep: Container[str]) -> None:
    for mdev, _, _ in _read(_RECORDS):
        if mdev.uuid not in keep:
            remove_file(_RECORDS / mdev.parent / mdev.uuid)


def undefine(mdev: Mdev, run: Runner) -> None:
    """Nova 30 and later defines its mdevs, and does not start while a definition cannot be activated."""
    definition = _MDEVCTL / mdev.parent / mdev.uuid
    if container := domains.libvirt_container(run):
        done = run(container.command("rm", "-f", "--", str(definition)))
        if done.code:
            raise GpuError(f"Could not remove {definition} from the container {container.name}: {done.complaint}")
    remove_file(definition)
    remove_file(_RECORDS / mdev.parent / mdev.uuid)
