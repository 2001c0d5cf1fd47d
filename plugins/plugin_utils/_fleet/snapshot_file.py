"""snapshot.json."""

from __future__ import annotations

import json
from collections.abc import Iterable
from dataclasses import replace
from pathlib import Path
from typing import Any

from ...module_utils._model.bounds import DEEPEST
from ...module_utils._model.cloud import CloudFacts
from ...module_utils._model.data import from_data, to_data
from ...module_utils._model.errors import GpuError
from .readings import merge
from .snapshot import SNAPSHOT_FORMAT, Snapshot
from .snapshot_validation import check_soundness

_LARGEST_BYTES = 2**30  # a thousand hosts take about 90 MB


def dump_snapshot(snapshot: Snapshot) -> str:
    return json.dumps(to_data(snapshot), separators=(",", ":"), default=str) + "\n"


def load_merged(names: Iterable[str]) -> Snapshot:
    snapshots: list[Snapshot] = []
    for snapshot in map(load_snapshot, names):
        earlier = next((each.cloud for each in snapshots if each.cloud), None)
        cloud = _sharing_rows(snapshot.cloud, earlier) if snapshot.cloud and earlier else snapshot.cloud
        snapshots.append(replace(snapshot, cloud=cloud))
    return merge(snapshots)


def load_snapshot(name: str) -> Snapshot:
    path = Path(name).expanduser()
    data = _read(path)
    if not isinstance(data, dict) or not isinstance(data.get("format"), int) or "hosts" not in data:
        raise GpuError(f"{path} is no snapshot. Give the snapshot.json that an audit wrote.")
    if data["format"] > SNAPSHOT_FORMAT:
        raise GpuError(
            f"{path} has format {data['format']}, and this release reads up to {SNAPSHOT_FORMAT}. "
            "Upgrade gpufleet.compute."
        )
    try:
        snapshot = from_data(Snapshot, data)
        check_soundness(snapshot)
    except GpuError as error:
        raise GpuError(f"{path} is damaged. {error}") from error
    return snapshot


def _read(path: Path) -> Any:
    try:
        if path.stat().st_size > _LARGEST_BYTES:
            raise GpuError(f"{path} is larger than 1 GiB, the limit for one snapshot. Audit in parts, with --limit.")
        if not path.is_file():  # a device or a pipe has no size, and may never end
            raise GpuError(f"{path} is no file. Give the snapshot.json that an audit wrote.")
        return json.loads(path.read_text(encoding="utf-8-sig"))
    except OSError as error:
        raise GpuError(f"Could not read the snapshot {path.absolute()}: {error.strerror}.") from error
    except RecursionError:
        raise GpuError(f"{path} is nested more than {DEEPEST} deep, which no snapshot is.") from None
    except ValueError as error:
        raise GpuError(f"{path} is cut short or is no JSON ({error}). Copy it again, or take a new one.") from error


def _sharing_rows(cloud: CloudFacts, earlier: CloudFacts) -> CloudFacts:
    """Each slice of a fleet holds the whole cloud, so what has not changed is kept in memory once."""
    providers, servers = {each.uuid: each for each in earlier.providers}, {each.id: each for each in earlier.servers}
    return replace(
        cloud,
        providers=tuple(providers[each.uuid] if providers.get(each.uuid) == each else each for each in cloud.providers),
        servers=tuple(servers[each.id] if servers.get(each.id) == each else each for each in cloud.servers),
    )
