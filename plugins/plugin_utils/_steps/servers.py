"""The steps that move, stop and start servers. A move runs with its destination as the target."""

from __future__ import annotations

from dataclasses import dataclass

from ...module_utils._model.cloud import Server
from ...module_utils._model.errors import GpuError, MoveFailedError
from ...module_utils._model.wording import listing
from .._config.moves import Move
from .arrival import Arrival
from .step import Step
from .target import MaintenanceTarget, Target


class RevertedError(MoveFailedError):
    """A cold migration was reverted, and so its guest has restarted twice in vain."""


@dataclass(frozen=True, kw_only=True)
class Destination:
    label: str  # its name in the inventory, or else in Nova
    service_host: str | None = None  # None leaves the choice to the scheduler
    inventory_name: str | None = None


@dataclass(frozen=True, kw_only=True)
class EndMove(Step):
    """For a move that a killed run has begun."""

    subject = "servers"

    server: Server  # as it was before
    move: Move
    destination: Destination
    arrival: Arrival | None  # None where the destination cannot be read, which is only for a server without GPUs

    def describe(self) -> str:
        return f"check the move of {self.server} to {self.destination.label}, which an earlier run began"

    def run(self, target: Target) -> None:
        servers = target.maintenance
        try:
            if self.arrival:
                self.arrival.require(self.server.id, servers)
        except GpuError as error:
            raise self._taken_back(str(error).rstrip("."), servers) from error
        if self.move is Move.COLD:
            servers.end_resize(self.server.id, confirm=True)
        self._require_former_status(servers)

    def _taken_back(self, fault: str, servers: MaintenanceTarget) -> GpuError:
        now = servers.find_server(self.server.id)
        if now is None:
            return MoveFailedError("It was deleted meanwhile.")
        if now.status != "VERIFY_RESIZE":
            return GpuError(f"{now} has moved to {self.destination.label} for good, and {fault}. Audit that host.")
        servers.end_resize(self.server.id, confirm=False)
        self._require_former_status(servers)
        return RevertedError(f"The move was reverted, because {fault}.")

    def _require_former_status(self, servers: MaintenanceTarget) -> None:
        now = servers.find_server(self.server.id)
        # Its owner may have acted on it since, which leaves it in another state but not in error.
        if now and now.status in ("ERROR", "VERIFY_RESIZE"):
            raise GpuError(f"{now} was {self.server.status} before its move. `openstack server show` says more.")


@dataclass(frozen=True, kw_only=True)
class MoveServer(EndMove):
    def describe(self) -> str:
        restarts = ", which restarts the guest" if self.move is Move.COLD and self.server.status == "ACTIVE" else ""
        return f"migrate {self.server} {self.move.value} to {self.destination.label}{restarts}"

    def run(self, target: Target) -> None:
        now = target.maintenance.find_server(self.server.id)
        if now is None or not _is_unchanged(now, self.server):
            raise MoveFailedError("Its owner has changed it since the move was planned.")
        target.maintenance.migrate(self.server.id, self.destination.service_host, live=self.move is Move.LIVE)
        super().run(target)


def _is_unchanged(now: Server, planned: Server) -> bool:
    return all(getattr(now, name) == getattr(planned, name) for name in ("status", "flavor", "hypervisor_hostname"))


@dataclass(frozen=True, kw_only=True)
class ResetStatus(Step):
    subject = "servers"

    server: Server
    status: str

    def describe(self) -> str:
        return f"make {self.server} {self.status} again, since its guest runs on after a failed live migration"

    def run(self, target: Target) -> None:
        target.maintenance.reset_status(self.server.id, self.status)


@dataclass(frozen=True, kw_only=True)
class ReportFailedServer(Step):
    """No cure is tried, because a server that has lost its domain can start without its GPU."""

    subject = "servers"

    server: Server
    status: str

    def describe(self) -> str:
        return f"stop the run, because the move of {self.server} has failed halfway"

    def run(self, target: Target) -> None:
        raise GpuError(
            f"{self.server} was {self.status} before its move, and its guest does not run here. "
            f"`openstack server show {self.server.id}` has the fault, and gpufleet.compute.audit the cure."
        )


@dataclass(frozen=True, kw_only=True)
class AwaitServers(Step):
    subject = "servers"

    servers: tuple[Server, ...]

    def describe(self) -> str:
        return f"wait until Nova has finished with {listing(self.servers)}"

    def run(self, target: Target) -> None:
        target.maintenance.wait_for_servers([server.id for server in self.servers])


@dataclass(frozen=True, kw_only=True)
class StopServers(Step):
    subject = "servers"

    servers: tuple[Server, ...]

    def describe(self) -> str:
        return f"stop {listing(self.servers)}"

    def run(self, target: Target) -> None:
        target.maintenance.set_power([server.id for server in self.servers], on=False)


@dataclass(frozen=True, kw_only=True)
class StartServers(Step):
    subject = "servers"

    servers: tuple[Server, ...]

    def describe(self) -> str:
        return f"start {listing(self.servers)} again"

    def run(self, target: Target) -> None:
        target.maintenance.set_power([server.id for server in self.servers], on=True)
