"""A plan as plain text, with equal hosts shown together."""

from __future__ import annotations

from collections import defaultdict
from collections.abc import Callable, Collection, Iterator, Mapping, Sequence

from .._plan.table import LEFT_ALONE, card_rows, table_of
from .._steps.deployer import CallDeployer
from .._steps.stages import FleetSteps, Pending, Stage
from .._steps.step import Step
from .forecast import Forecast, ForeseenStep

Rows = list[tuple[str, ...]]

_EXPECTED = "What is marked as expected follows once the VFs are on. Only then does the driver show how it offers them."
_UNKNOWN = "The further steps are known only after these."


def rows_by_host(forecast: Forecast) -> dict[str, Rows]:
    first = {host.survey.name: host for host in (forecast.first_plan or forecast.plan).scope.hosts}
    last = {host.survey.name: host for host in forecast.plan.scope.hosts}
    return {name: card_rows(host, first.get(name, host), forecast.guessed.get(name, ())) for name, host in last.items()}


def shown_steps(
    forecast: Forecast, stages: Collection[Stage], is_idle: Callable[[Step], bool]
) -> dict[str | None, list[ForeseenStep]]:
    """Those of the stages that this run takes.

    One that several rounds repeat is shown once, in its last place. It never moves past a call of the deployer.
    """
    shown: dict[str | None, list[ForeseenStep]] = {}
    for name, steps in forecast.steps.items():
        by_text: dict[tuple[int, Stage, str], ForeseenStep] = {}
        calls = 0
        for each in steps:
            if each.stage in stages and not is_idle(each.step):
                key = calls, each.stage, str(each.step)
                by_text[key] = by_text.pop(key, each)
                calls += isinstance(each.step, CallDeployer)
        shown[name] = list(by_text.values())
    return shown


def plan_lines(forecast: Forecast, steps: Mapping[str | None, Sequence[ForeseenStep]]) -> list[str]:
    rows = rows_by_host(forecast)
    blocks = {}
    for name in dict.fromkeys([*rows, *filter(None, steps)]):
        block = [*table_of(rows.get(name, [])), *_numbered(steps.get(name, ()))]
        if name in forecast.unknown and steps.get(name):
            block.append(_UNKNOWN)
        blocks[name] = block
    lines = list(_grouped(blocks))
    if cloud := steps.get(None):
        lines += ["The cloud", *(f"  {line}" for line in _numbered(cloud))]
    if forecast.guessed:
        lines.append(_EXPECTED)
    return lines


def pending_after_calls(forecast: Forecast, first: FleetSteps) -> dict[str, tuple[Pending, ...]]:
    """A host that cannot be predicted still waits for its deployer in the forecast, although the run would call it."""
    found = {}
    for name, own in first.hosts.items():
        is_called = any(isinstance(each.step, CallDeployer) for each in forecast.steps.get(name, ()))
        pending = forecast.pending.get(name, own.pending)
        found[name] = tuple(each for each in pending if not (is_called and each.is_for_the_deployer))
    return found


def changed_rows(before: Mapping[str, Rows], now: Mapping[str, Rows]) -> list[str]:
    """After the first plan, only the rows that have changed are shown."""
    new = {
        name: [row for row in rows if row not in before.get(name, ()) and LEFT_ALONE not in row]
        for name, rows in now.items()
    }
    return list(_grouped({name: table_of(rows) for name, rows in new.items()}))


def _numbered(steps: Sequence[ForeseenStep]) -> list[str]:
    return [
        f"{number}. {'(expected) ' if each.is_expected else ''}{each.step}"
        for number, each in enumerate(steps, start=1)
    ]


def _grouped(blocks: Mapping[str, Sequence[str]]) -> Iterator[str]:
    hosts = defaultdict(list)
    for name, block in blocks.items():
        if block:
            hosts[tuple(block)].append(name)
    for lines, names in hosts.items():
        yield f"{', '.join(names)} (same plan)" if len(names) > 1 else names[0]
        yield from (f"  {line}" for line in lines)
