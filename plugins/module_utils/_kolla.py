"""Where Kolla-Ansible keeps a container's settings on a host. Containers go by Kolla's names, such as nova-compute."""

from __future__ import annotations

import os
from pathlib import Path

from ._model.bounds import load_json
from ._model.errors import GpuError
from ._system import Runner, find_container

SUPER_CONDUCTOR = "nova-super-conductor"

_DEFAULT_FOLDER = Path("/etc/kolla")
_UNIT_FOLDER = Path("/etc/systemd/system")
_FOLDER_IN_CONTAINER = "/var/lib/kolla/config_files"


def container_name(name: str) -> str:
    return name.replace("-", "_")


def unit_name(name: str) -> str:
    return f"kolla-{container_name(name)}-container"


def has_unit(name: str) -> bool:
    """Before 2023.1, Kolla-Ansible wrote no units."""
    return _exists(_UNIT_FOLDER / f"{unit_name(name)}.service")


def has_default_folder(name: str) -> bool:
    return _exists(_DEFAULT_FOLDER / name)


def has_traces(name: str) -> bool:
    return has_unit(name) or has_default_folder(name)


def settings_folder(run: Runner, name: str) -> Path:
    """The operator may have moved it with node_config_directory, and then only the container knows where to."""
    mounted = _mounted_folder(run, name) if has_unit(name) else None
    return mounted or _DEFAULT_FOLDER / name


def _mounted_folder(run: Runner, name: str) -> Path | None:
    try:
        if not (container := find_container(run, container_name(name))):
            return None
        answer = run([container.engine, "container", "inspect", "--format", "{{json .Mounts}}", container.name])
        sources = {mount["Destination"].rstrip("/"): mount["Source"] for mount in load_json(answer.stdout)}
        return Path(sources[_FOLDER_IN_CONTAINER])
    except (GpuError, ValueError, KeyError, TypeError):  # the default folder can be read without the engine
        return None


def _exists(path: Path) -> bool:
    return os.path.exists(path)  # noqa: PTH110 - Path raises where permission is lacking
