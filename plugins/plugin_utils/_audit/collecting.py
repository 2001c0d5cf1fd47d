"""What the role's tasks registered, as a snapshot."""

from __future__ import annotations

from collections.abc import Mapping
from datetime import datetime
from typing import Any

from ...module_utils._cloud.facts import PARTS
from ...module_utils._model.cloud import CloudFacts
from ...module_utils._model.data import from_data, to_data
from ...module_utils._model.errors import GpuError
from ...module_utils._model.hardware import HostFacts
from ...module_utils._model.nova import NovaHost
from .._fleet.readings import with_cloud
from .._fleet.snapshot import HostRecord, Snapshot

Result = Mapping[str, Any]

_LONGEST_ERROR = 400


def collected_snapshot(computes: list[str], controllers: list[str], task_vars: Result, now: datetime) -> Snapshot:
    if not computes:
        raise GpuError("There is nothing to audit. Put hosts in the group gpu_compute, or set gpu_audit_snapshots.")
    in_run, compute_names = set(task_vars["ansible_play_hosts_all"]), set(computes)
    hosts = tuple(
        host_record(
            name,
            task_vars["hostvars"][name].get("gpu_audit_survey"),
            is_compute=name in compute_names,
            is_controller=name in controllers,
            in_run=name in in_run,
        )
        for name in dict.fromkeys(computes + controllers)
    )
    snapshot = Snapshot(taken=f"{now:%Y-%m-%dT%H:%M:%SZ}", hosts=hosts)
    # They are taken as registered: as arguments, Ansible would walk through every provider several times.
    before, after = task_vars["gpu_audit_cloud_before"], task_vars["gpu_audit_cloud_after"]
    return snapshot if after.get("skipped") else with_cloud(snapshot, cloud_facts(before), cloud_facts(after))


def host_record(name: str, survey: Result | None, *, is_compute: bool, is_controller: bool, in_run: bool) -> HostRecord:
    """A survey holds the results of the two modules, as `probe` and `nova`, and the host's variables."""
    if not survey:
        error = "It dropped out of the run before the audit." if in_run else None
        return HostRecord(name, is_compute, is_controller, in_run, error=error)
    probe, reading = survey.get("probe") or {}, survey["nova"]
    facts, nova = probe.get("ansible_facts", {}).get("ansible_gpu"), reading.get("nova")
    failed = probe if is_compute and in_run and not facts else None if nova else reading
    return HostRecord(
        name,
        is_compute,
        is_controller,
        in_run,
        from_data(HostFacts, facts) if facts else None,
        from_data(NovaHost, nova) if nova else None,
        None if failed is None else _message(failed),
        to_data(survey.get("pools")) or None,
        survey.get("deployer") or None,
        to_data(survey.get("quarantine")) or None,
    )


def cloud_facts(result: Result) -> CloudFacts:
    if "cloud_facts" in result:
        return from_data(CloudFacts, result["cloud_facts"])
    return CloudFacts(unread=dict.fromkeys(PARTS, _message(result)))


def _message(result: Result) -> str:
    return " ".join(str(result.get("msg") or "The module gave no reason.").split())[:_LONGEST_ERROR]
