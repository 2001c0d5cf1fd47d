"""What the host remembers between runs: the last change, and the settings that running services still have."""

from __future__ import annotations

import json
from dataclasses import dataclass, field
from pathlib import Path
from typing import Optional

from .._model.data import from_data, to_data
from .._model.errors import GpuError
from .._model.nova import Service
from .._system import write_atomically

STATE_FILE = Path("/var/lib/gpufleet/nova-config.json")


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


@dataclass(frozen=True)
class LastChange:
    files: tuple[FileChange, ...]
    affected: tuple[Affected, ...]


@dataclass(frozen=True)
class State:
    loaded: dict[str, Loaded] = field(default_factory=dict)  # by service
    last_change: Optional[LastChange] = None


def load_state(path: Path) -> State:
    try:
        return from_data(State, json.loads(path.read_bytes()))
    except (FileNotFoundError, PermissionError):
        return State()
    except (OSError, ValueError, GpuError):  # their text could quote nova.conf
        raise GpuError(f"{path} is damaged. Remove it, then restart Nova's services on this host.") from None


def save_state(path: Path, state: State) -> None:
    """For root alone, as it holds copies of nova.conf."""
    write_atomically(path, json.dumps(to_data(state)).encode(), mode=0o600)
