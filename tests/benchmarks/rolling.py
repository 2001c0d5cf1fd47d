"""Planning a roll."""

import statistics
import time
from datetime import date

from benchmarks.figures import Figure, ratio, timed
from benchmarks.fleet import fleet

from ansible_collections.gpufleet.compute.plugins.module_utils._model.data import from_data
from ansible_collections.gpufleet.compute.plugins.plugin_utils._audit.engine import judge
from ansible_collections.gpufleet.compute.plugins.plugin_utils._audit.findings import ERROR
from ansible_collections.gpufleet.compute.plugins.plugin_utils._audit.outcome import AuditPolicy
from ansible_collections.gpufleet.compute.plugins.plugin_utils._config.host_options import Driver
from ansible_collections.gpufleet.compute.plugins.plugin_utils._config.moves import Move
from ansible_collections.gpufleet.compute.plugins.plugin_utils._fleet.fleet import Fleet
from ansible_collections.gpufleet.compute.plugins.plugin_utils._fleet.snapshot import Snapshot
from ansible_collections.gpufleet.compute.plugins.plugin_utils._maintenance.forecast import forecast_roll
from ansible_collections.gpufleet.compute.plugins.plugin_utils._maintenance.health import fleet_around
from ansible_collections.gpufleet.compute.plugins.plugin_utils._maintenance.preview import plan_lines
from ansible_collections.gpufleet.compute.plugins.plugin_utils._maintenance.roll import schedule
from ansible_collections.gpufleet.compute.plugins.plugin_utils._maintenance.turn import Purpose, Work

_HOSTS = 200
_POLICY = AuditPolicy(fail_on=(ERROR,), acceptances=(), today=date(2026, 1, 1))


def measure(_scratch):
    """Planning a roll of 200 hosts and 3,200 guests"""
    data = fleet(_HOSTS)
    for what, driver in (("Time / that of judging their audit", None), ("The same with a new driver", Driver("580.1"))):
        audits, rolls = [], []
        for _ in range(3):
            # Each gets a snapshot of its own, because a snapshot keeps what has been worked out from it.
            audits.append(_seconds(lambda snapshot: judge(Fleet(snapshot)), data)[0])
            seconds, forecasts = _seconds(lambda snapshot, driver=driver: _plan(snapshot, driver), data)
            rolls.append(seconds)
        yield ratio(what, statistics.median(rolls), statistics.median(audits), "at most", 3)
        yield Figure(
            "Hosts that the plan empties", sum(each.is_emptied for each in forecasts.values()), "exactly", _HOSTS
        )


def _seconds(work, data):
    snapshot = from_data(Snapshot, data)
    return timed(lambda: work(snapshot), time.process_time)


def _plan(snapshot, driver):
    """As the action `_roll` does."""
    whole = fleet_around(snapshot)
    works = {host.name: Work(moves=(Move.LIVE, Move.COLD), driver=driver) for host in whole.computes}
    planned, turns = schedule(whole, Purpose.MAINTAIN, works, sizes=[1], now=snapshot.taken)
    forecasts = forecast_roll(whole, planned, turns, _POLICY)
    list(plan_lines(whole, planned, turns, forecasts))
    return forecasts
