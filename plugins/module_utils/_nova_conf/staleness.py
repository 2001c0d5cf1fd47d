"""Whether a service still runs with what its files said earlier. Nova reads its GPU options only when it starts."""

from __future__ import annotations

from collections.abc import Iterator
from dataclasses import replace
from pathlib import Path

from .._model.errors import GpuError
from .._system import Container, Runner
from .discovery import Installed
from .ini import Document
from .launch import Launch
from .merge import fingerprint
from .processes import process_ids, process_strings, shares_root, start_time
from .reader import Reader

_SAME_MOMENT = 0.1  # seconds


def is_stale(run: Runner, installed: Installed, reader: Reader) -> bool:
    if installed.deployer == "kolla" and installed.container:
        return installed.container.running and _copy_differs(run, installed.container, installed.launch, reader)
    # Unlike the time of modification, this one is not carried over by `cp -p`, `mv` or rsync.
    folders = (folder for folder in installed.folders if not _last_gained_a_mount_point(installed, Path(folder)))
    changes = [Path(path).stat().st_ctime for path in (*installed.files, *folders) if Path(path).exists()]
    return any(started < max(changes, default=0) for started in map(start_time, _processes(installed)) if started)


def _last_gained_a_mount_point(installed: Installed, folder: Path) -> bool:
    """RHOSO's container mounts Ceph's files inside this folder, so Podman makes a folder there as the unit starts.

    That hides no deployment, since each one writes some of the files anew.
    """
    if installed.deployer != "edpm":
        return False
    changed = folder.stat().st_ctime
    return any(each.is_dir() and each.stat().st_ctime > changed - _SAME_MOMENT for each in folder.iterdir())


def _copy_differs(run: Runner, container: Container, launch: Launch, reader: Reader) -> bool:
    """Kolla's container copies the file as it starts, or under COPY_ONCE only as it first starts."""
    path = f"/etc/{launch.project}/{launch.project}.conf"
    try:
        copy = run(container.command("cat", path))
        loaded = replace(reader, documents=[Document(path, copy.stdout)]).settings()
    except GpuError:
        return True
    return bool(copy.code) or fingerprint(loaded, reader.service) != fingerprint(reader.settings(), reader.service)


def _processes(installed: Installed) -> Iterator[int]:
    """The unit's process. Without a unit, those of the service's name that read one of its files."""
    if installed.unit or installed.pid:
        yield installed.unit.pid if installed.unit else installed.pid
        return
    for pid in process_ids():
        argv = process_strings(pid, "cmdline")
        if installed.launch.program in (Path(argument).name for argument in argv[:2]) and shares_root(pid):
            files = Launch(installed.service, tuple(argv)).files()
            yield from [pid] if set(files) & set(installed.files) else []
