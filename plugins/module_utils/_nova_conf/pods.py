"""The services that run in pods of OpenStack-Helm's charts, which Atmosphere uses too."""

from __future__ import annotations

import os
import re
from pathlib import Path

from .._model.nova import Service
from .launch import Launch, launch_of_process
from .processes import find_main_processes, process_strings, root_of

VIRTUAL_ENVIRONMENT = "/var/lib/openstack"  # of the charts' images

_PROBE = "/tmp/health-probe.py"
# A file that the chart mounts into the pod of this service, and into no pod that runs the same program for another.
TRACES = {
    Service.COMPUTE: _PROBE,
    Service.SCHEDULER: _PROBE,
    Service.CONDUCTOR: _PROBE,
    Service.API: "/etc/nova/nova-api-uwsgi.ini",
    Service.PLACEMENT: "/etc/placement/placement-api-uwsgi.ini",
}
# uWSGI replaces its command line with a title, such as "nova-api: uWSGI master".
_WEB_SERVER = re.compile(r"uwsgi|apache2|httpd", re.IGNORECASE)


def is_chart_pod(launch: Launch) -> bool:
    # Path raises where permission is lacking.
    return bool(launch.root) and os.path.exists(launch.root + TRACES[launch.service])  # noqa: PTH110


def control_pods(service: Service) -> dict[int, Launch]:
    """By the main process of each of this control service's pods on the host."""
    is_wsgi = service in (Service.API, Service.PLACEMENT)
    pids = find_main_processes(lambda pid: _runs(pid, service, is_wsgi=is_wsgi))
    launches = {
        pid: Launch(service, wsgi=True, root=root_of(pid)) if is_wsgi else launch_of_process(service, pid)
        for pid in pids
    }
    return {pid: launch for pid, launch in launches.items() if is_chart_pod(launch)}


def _runs(pid: int, service: Service, *, is_wsgi: bool) -> bool:
    words = " ".join(process_strings(pid, "cmdline")).split()[:2]
    if is_wsgi:
        return any(map(_WEB_SERVER.search, words))
    return any(Path(word).name.rstrip(":") == service.program for word in words)
