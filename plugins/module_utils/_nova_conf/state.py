"""What the host remembers between runs: the last change, and the settings that running services still have."""

from __future__ import annotations

import json
from dataclasses import dataclass, field, replace
from pathlib import Path
from typing import Optional

from .._model.bounds import load_json
from .._model.data import from_data, to_data
from .._model.errors import GpuError
from .._model.nova import Service
from .._system import write_atomically
from .masking import masked

STATE_FILE = Path("/var/lib/gpufleet/nova-config.json")
_FORMAT = 1  # also that of a file without the number
_LARGEST = 16 * 2**20


@dataclass(frozen=True)
class Loaded:
    """A process that was running when its files changed."""

    process: str
    fingerprint: str
    certain: bool = False  # whether those files were still the ones that it had read


@dataclass(frozen=True)
class FileChange:
    path: str
    before: str
    after: str


@dataclass(frozen=True)
class LogMark:
    """A moment in a service's logs."""

    time: float
    sizes: dict[str, int] = field(default_factory=dict)


@dataclass(frozen=True)
class Affected:
    service: Service
    was_running: bool
    mark: LogMark
    unit: Optional[str] = None


@dataclass(frozen=True)
class LastChange:
    files: tuple[FileChange, ...]
    affected: tuple[Affected, ...]


@dataclass(frozen=True)
class State:
    loaded: dict[str, Loaded] = field(default_factory=dict)  # by service, or by service:unit where it has several
    last_change: Optional[LastChange] = None


def load_state(path: Path) -> State:
    try:
        with path.open("rb") as file:
            data = load_json(file.read(_LARGEST))
        if (found := data.get("format", _FORMAT)) <= _FORMAT:
            state = from_data(State, data)
            if all(Service(name.partition(":")[0]) for name in state.loaded):
                return state
    except (FileNotFoundError, PermissionError):
        return State()
    except (AttributeError, GpuError, OSError, OverflowError, TypeError, ValueError):  # they could quote nova.conf
        raise GpuError(
            f"{path} is cut short or damaged. Remove it, then restart Nova's services on this host."
        ) from None
    raise GpuError(f"{path} has format {found}, and this release reads up to {_FORMAT}. Upgrade gpufleet.compute.")


def save_state(path: Path, state: State) -> None:
    """Of each file, only the GPU options are kept."""
    if last := state.last_change:
        files = (FileChange(f.path, masked(f.path, f.before), masked(f.path, f.after)) for f in last.files)
        state = replace(state, last_change=replace(last, files=tuple(files)))
    write_atomically(path, json.dumps({"format": _FORMAT, **to_data(state)}).encode(), mode=0o600)
