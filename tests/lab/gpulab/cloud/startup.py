"""Starts every service of a site at once, and waits until it can boot a server."""

import http.client
from collections.abc import Callable
from functools import partial

from gpulab import control
from gpulab.cloud import databases, packages
from gpulab.cloud.endpoints import Endpoints
from gpulab.errors import LabError
from gpulab.folder import HostFolder, SiteFolder
from gpulab.spec import SiteSpec
from gpulab.waiting import wait_for

_TIMEOUT = 300
_LOG_LINES = 25


def start(site: SiteSpec, folder: SiteFolder, progress: Callable[[str], None]) -> None:
    databases.create(folder, site.nova_python, progress)
    endpoints = Endpoints.load(folder)
    progress("Starting Keystone, Placement and Nova")
    services = [
        (folder.host(name), service)
        for name, host in site.hosts.items()
        for service in packages.services(site, host, endpoints)
    ]
    # The APIs go first. They listen before they load, so the others' requests wait instead of failing.
    for host, service in sorted(services, key=lambda pair: pair[1].port is None):
        for operation in ("enable", "start"):
            control.call(host.path / control.SYSTEMD, operation, name=f"{service.unit}.service")

    def is_ready(condition: Callable[[], bool]) -> bool:
        for host, service in services:
            _raise_if_failed(host, service)
        return condition()

    milestones: dict[str, Callable[[], bool]] = {
        "Keystone": partial(_answers, endpoints.keystone),
        "Placement": partial(_answers, endpoints.placement),
        "Nova's control plane": lambda: _controllers_registered(site, folder) and _answers(endpoints.nova),
        **{f"nova-compute on {host.name}": partial(_has_started, folder.host(host.name)) for host in site.computes},
    }
    for name, condition in milestones.items():
        wait_for(partial(is_ready, condition), name, _TIMEOUT, interval=0.2)
        progress(f"{name} is ready")
    databases.map_hosts(folder)


def _answers(port: int) -> bool:
    connection = http.client.HTTPConnection("127.0.0.1", port, timeout=2)
    try:
        connection.request("GET", "/")
        return connection.getresponse().status < http.HTTPStatus.BAD_REQUEST
    except OSError:
        return False
    finally:
        connection.close()


def _controllers_registered(site: SiteSpec, folder: SiteFolder) -> bool:
    query = "SELECT host || binary FROM services WHERE binary != 'nova-compute'"
    return len(databases.names_in(folder, "nova_cell1", query)) >= 3 * len(site.controllers)


def _has_started(host: HostFolder) -> bool:
    return control.is_served(host.path / control.NOVA_COMPUTE)


def _raise_if_failed(host: HostFolder, service: packages.Service) -> None:
    state = control.call(host.path / control.SYSTEMD, "show", name=f"{service.unit}.service")
    if state["ActiveState"] != "active" or state["NRestarts"]:
        logs = [*host.logs.glob(f"*/{service.program}.log"), host.logs / "units" / f"{service.unit}.service.log"]
        lines = [line for log in logs for line in log.read_text().splitlines()[-_LOG_LINES:]]
        raise LabError("\n".join([f"{service.unit} failed on {host.path.name}:", *lines]))
