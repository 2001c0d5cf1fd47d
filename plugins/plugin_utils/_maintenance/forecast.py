"""A whole drain or roll played through on paper, batch after batch, with the room that each leaves for the next."""

from __future__ import annotations

from collections.abc import Mapping
from dataclasses import dataclass, replace

from .._audit.outcome import AuditPolicy
from .._fleet.fleet import Fleet
from .emptying import open_nodes, other_blockers
from .nodes import Node
from .placing import Departure, Placer
from .roll import Schedule
from .turn import Purpose, Turn


@dataclass(frozen=True, kw_only=True)
class HostForecast:
    departures: list[Departure]
    other_blockers: list[str]

    @property
    def is_emptied(self) -> bool:
        return not (self.other_blockers or any(each.blocks for each in self.departures))


def forecast_roll(
    fleet: Fleet, schedule: Schedule, turns: Mapping[str, Turn], policy: AuditPolicy
) -> dict[str, HostForecast]:
    nodes = open_nodes(fleet, schedule.order, policy)
    by_name = {node.name: node for node in nodes if node.host}
    places = {name: number for number, name in enumerate(schedule.order, start=1)}
    placer = Placer(fleet, nodes, lambda node: places.get(node.name, 0))
    is_drain, forecasts = schedule.purpose is Purpose.DRAIN, {}
    for batch in schedule.batches:
        for name in batch:
            by_name[name].is_open = False
        for name in (name for name in batch if not turns[name].has_rebooted):
            others = list(other_blockers(fleet.computes_by_name[name]))
            departures = placer.empty(
                by_name[name], turns[name].work.moves, moves_stopped=is_drain, all_or_none=not is_drain
            )
            forecasts[name] = HostForecast(departures=departures, other_blockers=others)
        for name in batch:
            del places[name]
            _reopen(by_name[name], turns[name], is_maintained=name not in forecasts or forecasts[name].is_emptied)
    return forecasts


def _reopen(node: Node, turn: Turn, *, is_maintained: bool) -> None:
    node.is_open = not turn.progress.is_drained and (node.hypervisor.enabled or turn.is_disabled_by_us)
    if is_maintained and turn.work.driver:
        node.versions = replace(node.versions, driver=turn.work.driver.version)
