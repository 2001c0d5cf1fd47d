"""A control plane that runs in pods has no host to read. An export in gpu_nova_deployer_dir stands in for its files."""

from __future__ import annotations

from collections.abc import Callable, Iterable
from dataclasses import replace
from pathlib import Path

from ...module_utils._model.errors import GpuError
from ...module_utils._model.nova import OPENSTACK_HELM, ServiceConfig
from ...module_utils._model.release import NEWEST, parse_release
from .._deployers.change import EDPM, Inputs
from .._deployers.edpm.control_plane import read_control_plane
from .._deployers.folder import Folder
from .._deployers.helm.export import read_deployed_values
from .._fleet.snapshot import HostRecord
from .._fleet.survey import CONTROLLER_SERVICES

EXPORT_READERS: dict[str, Callable[[Inputs, int], tuple[ServiceConfig, ...]]] = {
    EDPM: read_control_plane,
    OPENSTACK_HELM: read_deployed_values,
}


def with_exports(found: Iterable[HostRecord]) -> tuple[HostRecord, ...]:
    """An export does not tell Nova's release. The control plane is upgraded first, so the newest compute's is taken."""
    records = tuple(found)
    versions = {record.nova.version for record in records if record.is_compute and record.nova and record.nova.version}
    newest = max(versions, key=lambda version: parse_release(version).numbers, default=None)
    return tuple(_with_export(record, newest) for record in records)


def _with_export(record: HostRecord, version_of_computes: str | None) -> HostRecord:
    read = EXPORT_READERS.get((record.deployer or "").strip().lower())
    if record.is_compute or not (read and record.nova and record.deployer_dir):
        return record
    if record.nova.deployer == OPENSTACK_HELM:  # its pods were found
        return record
    version = record.nova.version or version_of_computes
    try:
        folder = Folder(str(Path(record.deployer_dir).expanduser()))
        services = read(folder, (parse_release(version) if version else NEWEST).major)
    except GpuError as error:  # an audit reports it, and a plan is refused with it
        services = tuple(ServiceConfig(service, error=str(error)) for service in CONTROLLER_SERVICES)
    return replace(record, nova=replace(record.nova, version=version, services=services))
