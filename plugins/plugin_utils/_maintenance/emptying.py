"""The next round of emptying some hosts. Each is planned afresh, so it also mends what a killed run has left."""

from __future__ import annotations

from collections.abc import Iterator, Mapping, Sequence
from dataclasses import replace

from ...module_utils._model.cloud import Server
from ...module_utils._model.errors import GpuError
from ...module_utils._model.maintenance import MovingServer
from .._audit.outcome import AuditPolicy
from .._config.moves import Move
from .._fleet.compute_host import ComputeHost
from .._fleet.fleet import Fleet
from .._fleet.scheduling.gpus import companion_wants
from .._steps.servers import (
    AwaitServers,
    Destination,
    EndMove,
    MoveServer,
    ReportFailedServer,
    ResetStatus,
    StopServers,
)
from .._steps.service import NoteProgress
from .._steps.step import Step
from .health import errors_of, faults_of_destinations
from .nodes import Node, arrival_at, nodes_of
from .placing import Departure, Placer
from .residents import Demand
from .turn import Purpose, Round, Turn

_MOST_ROUNDS = 30
_ANY_HOST = Destination(label="a host of the scheduler's choice")


def open_nodes(fleet: Fleet, sources: Sequence[str], policy: AuditPolicy) -> list[Node]:
    nodes, faults = nodes_of(fleet, set(sources)), faults_of_destinations(fleet, errors_of(fleet, policy))
    for node in nodes:
        node.fault = faults.get(node.name)
    return nodes


def plan_rounds(fleet: Fleet, turns: Sequence[Turn], waiting: Sequence[str], policy: AuditPolicy) -> None:
    """Give each turn its round, or its blockers. `waiting` has the hosts whose turn is still to come, in order."""
    nodes = open_nodes(fleet, [turn.name for turn in turns], policy)
    places = {name: number for number, name in enumerate(waiting, start=1)}
    placer = Placer(fleet, nodes, lambda node: places.get(node.name, 0))
    by_name = {node.name: node for node in nodes if node.host}
    for turn in turns:
        try:
            _Emptying(turn, by_name, nodes).plan(placer)
        except GpuError as error:
            turn.failure = str(error)


def other_blockers(host: ComputeHost) -> Iterator[str]:
    """What keeps a host busy, apart from its own servers."""
    cloud, node = host.cloud, host.root.name
    for domain in host.domains:
        server = cloud.servers.get(domain.uuid)
        if domain.running and not (server and server.hypervisor_hostname == node):
            yield f"The {domain} is no server of this host. Shut it down."
    for migration in cloud.migrations:
        server = cloud.servers.get(migration.server_id)
        if server and server.status == "VERIFY_RESIZE" and migration.source_node == node != server.hypervisor_hostname:
            yield f"{server} could still return to this host. Its owner must confirm or revert its resize."


class _Emptying:
    def __init__(self, turn: Turn, by_name: Mapping[str, Node], nodes: Sequence[Node]) -> None:
        source = by_name.get(turn.name)
        if source is None or source.host is None:
            raise GpuError("Its settings, its domains or its compute node could not be read.")
        self._turn, self._source, self._host = turn, source, source.host
        self._nodes = {node.hypervisor.hostname: node for node in nodes}
        servers = self._host.cloud.servers
        self._moving = [(noted, servers[noted.id]) for noted in turn.progress.moving if noted.id in servers]

    def plan(self, placer: Placer) -> None:
        turn = self._turn
        turn.round = self._wait() or self._mend()
        if not turn.round and turn.purpose is not Purpose.RESUME:
            turn.round = self._depart(placer)
        turn.rounds += bool(turn.round)
        if turn.rounds > _MOST_ROUNDS:
            turn.round = Round()
            raise GpuError(f"Guests are still there after {_MOST_ROUNDS} rounds of moves. Run again.")

    def _wait(self) -> Round:
        servers = [server for _, server in self._moving]
        if self._turn.purpose is not Purpose.RESUME:
            servers += [resident.server for resident, _ in self._source.residents.values()]
        busy = {each.id: each for each in servers if each.task_state and each.id not in self._turn.awaited}
        self._turn.awaited.update(busy)
        return Round(steps=(AwaitServers(servers=tuple(busy.values())),)) if busy else Round()

    def _mend(self) -> Round:
        """No server is left unconfirmed or in error by a move of ours."""
        steps: list[Step] = []
        moves = []
        running = {domain.uuid for domain in self._host.domains if domain.running}
        for noted, server in self._moving:
            is_here = server.hypervisor_hostname == self._source.hypervisor.hostname
            if server.status == "ERROR" and is_here and server.id in running:
                steps.append(ResetStatus(server=server, status=noted.status))
            elif server.status == "ERROR":
                others = tuple(each for each in self._turn.progress.moving if each is not noted)
                forget = NoteProgress(progress=replace(self._turn.progress, moving=others))
                return Round(steps=(*steps, forget, ReportFailedServer(server=server, status=noted.status)))
            elif not is_here and (step := self._end_move(noted, server)):
                moves.append(step)
        return Round(steps=tuple(steps), moves=tuple(moves))

    def _end_move(self, noted: MovingServer, server: Server) -> EndMove | None:
        node = self._nodes.get(server.hypervisor_hostname or "")
        if node is None or server.flavor.name != noted.flavor:
            return None  # its owner has shelved or resized it since
        is_cold = server.status == "VERIFY_RESIZE"
        if noted.gpu_kinds and not node.host:
            raise GpuError(
                f"{server} has moved to {node.name}, which must be read to check its GPUs. Make it reachable."
            )
        arrival = None
        if node.host:
            wants, companions = node.host.fleet.wants(server.flavor), companion_wants(node.host.fleet, server.flavor)
            demand = Demand(wants=tuple(wants), companions=tuple(companions), kinds=noted.gpu_kinds)
            arrival = arrival_at(node.host, demand)
        return EndMove(
            server=replace(server, status=noted.status),
            move=Move.COLD if is_cold else Move.LIVE,
            destination=node.destination,
            arrival=arrival,
        )

    def _depart(self, placer: Placer) -> Round:
        turn, is_drain = self._turn, self._turn.purpose is Purpose.DRAIN
        stopped = [resident.server for resident, _ in self._source.residents.values() if not resident.runs]
        departures = placer.empty(
            self._source, turn.work.moves, turn.failed_moves, moves_stopped=is_drain, all_or_none=not is_drain
        )
        blockers = [f"{each.resident.server}: {each.reasons}" for each in departures if each.blocks]
        blockers += other_blockers(self._host)
        leaving = [each for each in departures if each.destination]
        if leaving and (is_drain or not blockers):
            noted = NoteProgress(progress=replace(turn.progress, moving=tuple(map(_as_moving, leaving))))
            return Round(steps=(noted,), moves=tuple(map(self._move, leaving)))
        turn.blockers, turn.staying = blockers, list(map(str, stopped))
        # Stopping comes last, so that no guest is down while others move, or for a host that stays busy anyway.
        servers = tuple(each.resident.server for each in departures if each.move is Move.STOP)
        if servers and not blockers:
            ids = tuple(dict.fromkeys((*turn.progress.stopped, *(server.id for server in servers))))
            noted = NoteProgress(progress=replace(turn.progress, moving=(), stopped=ids))
            return Round(steps=(noted, StopServers(servers=servers)))
        return Round()

    def _move(self, departure: Departure) -> MoveServer:
        resident, node, move = departure.resident, departure.destination, departure.move
        if node is None or move is None:
            raise ValueError(f"{resident.server} has no destination.")
        has_failed = any(each.server_id == resident.server.id and each.move is move for each in self._turn.failed_moves)
        if has_failed and not resident.demand.wants:
            return MoveServer(server=resident.server, move=move, destination=_ANY_HOST, arrival=None)
        arrival = arrival_at(node.host, resident.demand) if node.host else None
        return MoveServer(server=resident.server, move=move, destination=node.destination, arrival=arrival)


def _as_moving(departure: Departure) -> MovingServer:
    server = departure.resident.server
    return MovingServer(server.id, server.status, server.flavor.name, departure.resident.demand.kinds)
