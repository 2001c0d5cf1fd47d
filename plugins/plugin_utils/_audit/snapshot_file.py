"""snapshot.json."""

from __future__ import annotations

import json
from pathlib import Path

from ...module_utils._model.data import from_data, to_data
from ...module_utils._model.errors import GpuError
from ...module_utils._model.release import parse_release
from .snapshot import SNAPSHOT_FORMAT, Snapshot

_LARGEST_BYTES = 2**30  # a thousand hosts take about 40 MB


def dump_snapshot(snapshot: Snapshot) -> str:
    return json.dumps(to_data(snapshot), separators=(",", ":"), default=str) + "\n"


def load_snapshot(name: str) -> Snapshot:
    path = Path(name).expanduser()
    try:
        if path.stat().st_size > _LARGEST_BYTES:
            raise GpuError(f"{path} is larger than 1 GiB, which no snapshot is.")
        data = json.loads(path.read_bytes())
    except OSError as error:
        raise GpuError(f"Could not read the snapshot {path.absolute()}: {error.strerror}.") from error
    except (ValueError, RecursionError) as error:
        raise GpuError(f"{path} is cut short or is no JSON ({error}). Copy it again, or take a new one.") from error
    if not isinstance(data, dict) or not isinstance(data.get("format"), int) or "hosts" not in data:
        raise GpuError(f"{path} is no snapshot. Give the snapshot.json that an audit wrote.")
    if data["format"] > SNAPSHOT_FORMAT:
        raise GpuError(
            f"{path} has format {data['format']}, and this release reads up to {SNAPSHOT_FORMAT}. "
            "Upgrade gpufleet.compute."
        )
    try:
        snapshot = from_data(Snapshot, data)
        for version in {host.nova.version for host in snapshot.hosts if host.nova and host.nova.version}:
            parse_release(version)
    except GpuError as error:
        raise GpuError(f"{path} is damaged. {error}") from error
    return snapshot
