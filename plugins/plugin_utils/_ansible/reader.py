"""The one reader of the fleet. Every playbook works from the snapshot that it gives."""

from __future__ import annotations

import contextlib
from dataclasses import replace
from datetime import UTC, datetime
from typing import Any

from ...module_utils._cloud.facts import PARTS, SHARING_PARTS
from ...module_utils._cloud.orphans import ended_consumers
from ...module_utils._model.cloud import CloudFacts
from ...module_utils._model.data import from_data
from ...module_utils._model.errors import GpuError
from ...module_utils._model.hardware import HostFacts
from ...module_utils._model.nova import NovaHost, Service
from ...modules import gpu_cloud_info
from .._config.host_config import HostConfig
from .._deployers.change import OPENSTACK_ANSIBLE
from .._fleet.readings import with_cloud
from .._fleet.snapshot import HostRecord, Snapshot
from .._fleet.survey import CONTROLLER_SERVICES
from .._provision.control_plane import with_exports
from .modules import Modules, UnreachableError
from .run import Run
from .store import HostSlot, RunStore

_LONGEST_ERROR = 400
_NO_SSHD = (
    "OpenStack-Ansible's containers have no SSH server. If this is one, it needs the connection openstack.osa.ssh."
)


def now() -> str:
    return f"{datetime.now(UTC):%Y-%m-%dT%H:%M:%SZ}"


class FleetReader:
    def __init__(self, run: Run, store: RunStore, modules: Modules) -> None:
        self._run, self._store, self._modules = run, store, modules

    def list_servers(self) -> None:
        """A server that is the same before and after the hosts are read was not on the move in between."""
        if self._run.has_cloud:
            self._store.earlier_cloud.save(self._gather(["servers", "migrations"], strict=False))

    def read_host(self, name: str, config: HostConfig) -> None:
        """What could be read is stored in any case. Raises if that is not all."""
        blank = self._blank_record(name)
        probes = blank.is_compute and blank.in_run
        if facts := self._read(blank, config, self._store.host(name), probes=probes):
            self._modules.set_facts({"ansible_gpu": facts})

    def read_other_compute(self, name: str, config: HostConfig) -> None:
        """It is kept apart, because no plan and no audit of this run is about it."""
        self._read(self._blank_record(name), config, self._store.other_compute(name), probes=True)

    def read_again(self, name: str) -> HostFacts:
        """For the host that the task is connected to, which may be another than the task's own."""
        slot = self._slot(name)
        found = slot.load()
        self._read(self._blank_record(name), found[1] if found else HostConfig(), slot, probes=True)
        if facts := self.record(name).facts:
            return facts
        raise GpuError(f"{name} could not be read.")

    def probe(self, name: str, config: HostConfig) -> HostFacts:
        """Nothing is stored, so the plan goes on from the earlier reading."""
        found = self._survey(self._blank_record(name), config, probes=True)
        if not found["facts"]:
            raise GpuError(f"{name} could not be read. {found['error']}")
        return from_data(HostFacts, found["facts"])

    def _read(self, blank: HostRecord, config: HostConfig, slot: HostSlot, *, probes: bool) -> object:
        """Returns the facts as plain data."""
        record = replace(
            blank,
            pools=config.pools or None,
            deployer=config.deployer or None,
            quarantine=config.quarantine or None,
            deployer_dir=config.deployer_dir or None,
            deployer_host=config.deployer_host or None,
        )
        try:
            found = self._survey(record, config, probes=probes)
            record = replace(
                record,
                facts=from_data(HostFacts, found["facts"]) if found["facts"] else None,
                nova=from_data(NovaHost, found["nova"]) if found["nova"] else None,
            )
            if found["error"]:
                raise GpuError(str(found["error"]))
        except GpuError as error:
            record = replace(record, error=" ".join(str(error).split())[:_LONGEST_ERROR])
            raise
        finally:
            slot.save((record, config))
        return found["facts"]

    def record(self, name: str) -> HostRecord:
        """As it was last read. That of a compute outside the run has its facts too."""
        found = self._store.other_compute(name).load() if name in self._run.other_computes else None
        return found[0] if found else self._record(name)

    def with_other_computes(self, snapshot: Snapshot) -> Snapshot:
        return replace(snapshot, hosts=with_exports(map(self.record, self._run.hosts)))

    def snapshot_for_moves(self) -> Snapshot:
        """The hosts of a batch take this side by side, so nothing is stored."""
        cloud = self._gather([part for part in (*PARTS, "aggregates") if part != "standard_traits"], strict=True)
        return self.with_other_computes(Snapshot(taken=now(), cloud=cloud))

    def _slot(self, name: str) -> HostSlot:
        return self._store.other_compute(name) if name in self._run.other_computes else self._store.host(name)

    def take_snapshot(self, *, strict: bool) -> Snapshot:
        """Read the cloud, and join it with the hosts as they were last read."""
        reading = Snapshot(taken=now())
        if self._run.has_cloud:
            cloud = self._gather([*PARTS, *SHARING_PARTS], strict=strict)
            earlier = self._store.earlier_cloud.load() or cloud
            reading = with_cloud(reading, earlier, cloud, [*self._ended_consumers(cloud), *self._still_in_flux()])
            self._store.earlier_cloud.save(
                CloudFacts(servers=cloud.servers, migrations=cloud.migrations, unread=cloud.unread)
            )
        self._store.reading.save(reading)
        return self._with_hosts(reading)

    def snapshot_for_audit(self) -> Snapshot:
        """The latest one serves again unless a step has run since. Only the audit needs the cloud's history."""
        reading = None if self._store.snapshot_is_outdated.load() else self._store.reading.load()
        snapshot = self._with_hosts(reading) if reading else self.take_snapshot(strict=False)
        self._store.snapshot_is_outdated.save(False)
        if snapshot.cloud is None or snapshot.cloud.history is not None or "history" in snapshot.cloud.unread:
            return snapshot
        dates = self._gather(["history"], strict=False)
        cloud = replace(snapshot.cloud, history=dates.history, unread=snapshot.cloud.unread | dates.unread)
        self._store.reading.save(replace(snapshot, hosts=(), cloud=cloud))
        return replace(snapshot, cloud=cloud)

    def configs(self) -> dict[str, HostConfig]:
        return {name: found[1] for name in self._run.hosts if (found := self._store.host(name).load())}

    def unread_hosts(self) -> list[str]:
        """Those of the run that were asked. With `serial`, a later batch has not been asked yet."""
        found = (self._store.host(name).load() for name in self._run.hosts if name in self._run.in_run)
        return [each[0].name for each in found if each and each[0].error]

    def _survey(self, record: HostRecord, config: HostConfig, *, probes: bool) -> dict[str, Any]:
        services = [*([Service.COMPUTE] if probes else []), *(CONTROLLER_SERVICES if record.is_controller else [])]
        nova = {"services": services, "config_files": config.nova_config_files, "nova_version": config.nova_version}
        try:
            return self._modules.on_host(
                "_survey",
                probe=probes,
                **self._modules.with_defaults("gpu_facts", {"libvirt_uri": config.libvirt_uri}),
                **self._modules.with_defaults("nova_gpu_config_info", nova),
            )
        except UnreachableError as error:
            if config.deployer == OPENSTACK_ANSIBLE and not record.is_compute:
                raise UnreachableError(f"{_NO_SSHD} {error}") from error
            raise

    def _blank_record(self, name: str) -> HostRecord:
        run = self._run
        return HostRecord(name, name in run.compute_names, name in run.controllers, name in run.in_run)

    def _with_hosts(self, reading: Snapshot) -> Snapshot:
        return replace(reading, hosts=with_exports(map(self._record, self._run.hosts)))

    def _record(self, name: str) -> HostRecord:
        blank = self._blank_record(name)
        if found := self._store.host(name).load():
            return replace(
                found[0], is_compute=blank.is_compute, is_controller=blank.is_controller, in_run=blank.in_run
            )
        return replace(blank, error="It dropped out of the run before the audit.") if blank.in_run else blank

    def _gather(self, parts: list[str], *, strict: bool) -> CloudFacts:
        with self._modules.cloud_call(gpu_cloud_info, check_mode=True, gather=parts, strict=strict) as call:
            facts: CloudFacts = gpu_cloud_info.work(call)["cloud_facts"]
        return facts

    def _ended_consumers(self, cloud: CloudFacts) -> list[str]:
        with contextlib.suppress(GpuError), self._modules.cloud_call(gpu_cloud_info, check_mode=True) as call:
            return ended_consumers(call.connect, cloud)
        return []

    def _still_in_flux(self) -> tuple[str, ...]:
        """Unless a step has run, the hosts were not read again, and so the earlier doubts remain."""
        earlier = None if self._store.snapshot_is_outdated.load() else self._store.reading.load()
        return earlier.in_flux if earlier else ()
