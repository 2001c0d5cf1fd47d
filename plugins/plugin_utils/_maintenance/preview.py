"""The plan of a drain, a roll or a resumption as plain text."""

from __future__ import annotations

from collections.abc import Iterator, Mapping

from ...module_utils._model.maintenance import Phase
from ...module_utils._model.wording import counted, listing, some_hosts
from .._config.moves import Move
from .._fleet.fleet import Fleet
from .forecast import HostForecast
from .placing import Departure
from .readiness import must_install
from .roll import Schedule
from .turn import Purpose, Turn


def plan_lines(
    fleet: Fleet,
    schedule: Schedule,
    turns: Mapping[str, Turn],
    forecasts: Mapping[str, HostForecast],
) -> Iterator[str]:
    if roll := schedule.carries_on:
        done = some_hosts(schedule.done_earlier)
        yield f"This run carries on the roll that began at {roll.began}. Done already: {done}."
        if joining := [name for name in schedule.order if name not in roll.hosts]:
            yield f"That roll did not have {some_hosts(joining)}, which this run adds."
    if schedule.purpose.reboots and schedule.batches:
        yield f"Order: {', then '.join(map(listing, schedule.batches))}."
    for name in schedule.order:
        yield name
        yield from (f"  {line}" for line in _host_lines(fleet, turns[name], forecasts.get(name)))
    yield from (f"{name} is skipped. {turn.skipped_because}" for name, turn in turns.items() if turn.skipped_because)
    yield from (f"{name} is left out. {reason}" for name, reason in schedule.left_out.items())
    if forecasts:
        yield _verdict(schedule.purpose, forecasts)


def _host_lines(fleet: Fleet, turn: Turn, forecast: HostForecast | None) -> Iterator[str]:
    if forecast is None:
        yield _return_to_service(fleet, turn)
        return
    is_given_up = turn.purpose.reboots and not forecast.is_emptied
    for departure in forecast.departures:
        if departure.blocks or not is_given_up:
            yield f"{departure.resident.server} {_fate(departure, forecast)}"
            if departure.reasons:
                yield f"  {departure.reasons}"
            if departure.is_risky and departure.move is Move.COLD:
                yield "  Nova may give it a free card of another pool there. The move is then reverted."
    yield from forecast.other_blockers
    if is_given_up:
        yield "The host would be skipped, and none of its guests moved."
    elif turn.purpose.reboots:
        yield f"Then: {listing(_work(fleet, turn))}."
        if turn.work.deployer_call:
            yield f"Between the reboot and the audit: {turn.work.deployer_call}."
    elif not forecast.departures:
        yield "No guest has to move."


def _fate(departure: Departure, forecast: HostForecast) -> str:
    if departure.destination and departure.move:
        restarts = ", and restarts" if departure.move is Move.COLD and departure.resident.runs else ""
        return f"moves {departure.move.value} to {departure.destination.name}{restarts}."
    if departure.move is Move.STOP:
        return "is stopped until the host returns." if forecast.is_emptied else "is stopped once the others can leave."
    return "cannot leave." if departure.blocks else "does not run, and stays."


def _work(fleet: Fleet, turn: Turn) -> Iterator[str]:
    if turn.work.tasks and turn.progress.phase in (Phase.WAITING, Phase.DRAINING, Phase.EMPTY):
        yield f"run {turn.work.tasks}"
    if turn.work.sets_kernel_arguments:
        yield "turn the IOMMU on"
    if turn.work.driver and must_install(fleet.computes_by_name[turn.name].facts, turn.work.driver):
        yield f"install NVIDIA's driver {turn.work.driver.version}"
    yield from ("reboot", "audit the host")
    if turn.disabled_by_others:
        yield f"leave it disabled ({turn.disabled_by_others})"
    else:
        yield "leave it drained" if turn.progress.is_drained else "return it to service"


def _return_to_service(fleet: Fleet, turn: Turn) -> str:
    if not (turn.progress.is_out_of_service or turn.is_disabled_by_us):
        return "It is not drained."
    servers = [fleet.cloud.servers[each] for each in turn.progress.stopped if each in fleet.cloud.servers]
    starts = f", start {listing(servers)}" if servers else ""
    end = f"leave it disabled ({turn.disabled_by_others})" if turn.disabled_by_others else "enable its compute service"
    return f"Audit the host{starts}, and {end}."


def _verdict(purpose: Purpose, forecasts: Mapping[str, HostForecast]) -> str:
    busy = [name for name, each in forecasts.items() if not each.is_emptied]
    going_on = (each for each in forecasts.values() if each.is_emptied or not purpose.reboots)
    moves = [departure.move for each in going_on for departure in each.departures]
    counts = (
        f"{counted(moves.count(Move.LIVE), 'live migration')}, {counted(moves.count(Move.COLD), 'cold migration')} "
        f"and {counted(moves.count(Move.STOP), 'stop')}"
    )
    whole = "the whole roll" if purpose.reboots else "the whole drain"
    if busy:
        return f"The spare capacity and the allowed moves do not carry {whole}: {some_hosts(busy)} cannot be emptied."
    if Move.STOP in moves:
        return f"Every host can be emptied, but only by stopping guests. It takes {counts}."
    return f"The spare capacity carries {whole}, with {counts}."
