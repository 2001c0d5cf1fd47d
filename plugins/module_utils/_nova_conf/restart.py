"""Restarts a unit and watches it until its start-up is over.

systemd's word is not enough. A simple unit is active as soon as it forks, and under eventlet even a notify unit
reports ready before nova-compute has looked at its devices. Only at debug level does Nova log that it has started.
Otherwise the sign is that it has begun to start, and that its processes have since gone quiet.
"""

from __future__ import annotations

import os
import re
import time

from .._model.errors import GpuError
from .._model.nova import Service
from .._system import Runner, wait_until
from .logs import Log
from .processes import cpu_ticks
from .state import LogMark
from .systemd import Unit, show_units

_BEGUN = re.compile(r"Starting \w+ node")
_FINISHED = "Join ServiceGroup membership"
# A parent process or a web server outlives a worker that cannot start.
_WORKER_FAILED = re.compile(
    r"Error starting thread|The service failed to start|CRITICAL (nova|placement) .*Unhandled error|unable to load app"
)
_QUIET_SECONDS = 3.0
_QUIET_SECONDS_WITHOUT_LOG = 8.0
_QUIET_TICKS = os.sysconf("SC_CLK_TCK") // 10  # a heartbeat or a poll costs less
# A service under load is never quiet, so it also passes by outliving any start-up.
_LONGEST_START = {Service.COMPUTE: 90.0}
_LONGEST_START_OF_OTHERS = 30.0
_POLL_SECONDS = 0.5


class StartError(GpuError):
    """The service did not come back."""


def restart(run: Runner, service: Service, log: Log, timeout: float) -> None:
    unit = log.unit
    run(["systemctl", "reset-failed", unit])  # after a run of crashes systemd would refuse to start it
    mark, deadline = log.mark(), time.monotonic() + timeout
    try:
        result = run(["systemctl", "restart", unit], timeout)
        if result.code:
            raise GpuError(f"systemctl said: {' '.join(result.complaint.split())}")
        watch = _Watch(run, service, log, mark)
        if not wait_until(watch.has_started, deadline - time.monotonic(), _POLL_SECONDS):
            raise GpuError(f"It was still starting after {timeout:g} s. If it needs longer, raise timeout.")
    except GpuError as error:
        logged = log.last_error(mark)
        raise StartError(f"{unit} did not come back. {error}" + (f" It logged: {logged}" if logged else "")) from error


class _Watch:
    def __init__(self, run: Runner, service: Service, log: Log, mark: LogMark) -> None:
        self._run, self._service, self._log, self._mark = run, service, log, mark
        self._own_mark = log.mark()  # from here on, no line is the old process's
        self._pid = self._unit().pid
        self._started_at = self._active_at = time.monotonic()
        self._ticks = 0

    def has_started(self) -> bool:
        log = self._log.since(self._mark)
        unit = self._unit()
        if not unit.running or unit.pid != self._pid:
            raise GpuError("It exited while starting.")
        if self._service is not Service.COMPUTE and _WORKER_FAILED.search(self._log.since(self._own_mark)):
            raise GpuError("Its workers fail to start.")
        if _FINISHED in log:
            return True
        begun = bool(_BEGUN.search(log))
        now, ticks = time.monotonic(), cpu_ticks(self._pid)
        # nova-compute is quiet, too, while it waits for a conductor.
        if self._service is Service.COMPUTE and " INFO " in log and not begun:
            self._started_at = self._active_at = now
        if abs(ticks - self._ticks) > _QUIET_TICKS or unit.state != "active":
            self._ticks, self._active_at = ticks, now
        is_quiet = now - self._active_at >= (_QUIET_SECONDS if begun else _QUIET_SECONDS_WITHOUT_LOG)
        return is_quiet or now - self._started_at >= _LONGEST_START.get(self._service, _LONGEST_START_OF_OTHERS)

    def _unit(self) -> Unit:
        if not (unit := show_units(self._run, [self._log.unit]).get(self._log.unit)):
            raise GpuError("systemd no longer reports its unit.")
        return unit
