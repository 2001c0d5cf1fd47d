"""Starts the replica's Nova with the site's settings, under which some services may fail as they did there."""

from collections.abc import Iterator
from functools import partial

from gpulab import control
from gpulab.handle import Host
from gpulab.replica.blueprint import Blueprint, HostCopy
from gpulab.replica.nova_settings import NOVA_CONF, PLACEMENT_CONF
from gpulab.site import Site
from gpulab.waiting import wait_for

_TIMEOUT = 300
_CONTROL_UNITS = ("nova-api", "nova-conductor", "nova-scheduler")


def stop_computes(site: Site) -> None:
    for host in site.spec.computes:
        site.host(host.name).run(["systemctl", "stop", "nova-compute"])


def start_with_settings(site: Site, blueprint: Blueprint) -> Iterator[str]:
    """Yields a note on each service that does not come up."""
    started = []
    for original in blueprint.hosts:
        host = site.host(original.name)
        for path, text in original.settings.items():
            host.write(path, host.read(path) + text)
        stopped = {f"nova-{service['service']}" for service in original.services if service["running"] is False}
        for unit in _units(original):
            if unit != "nova-compute" or unit not in stopped:
                host.run(["systemctl", "restart", unit])
                started.append((host, unit))
        for unit in sorted(stopped.intersection(_CONTROL_UNITS)):
            yield f"{original.name}: {unit} did not run on the site, and does in the replica."
    for host, unit in started:
        if unit == "nova-compute":
            wait_for(partial(_has_settled, host), f"nova-compute on {host.name}", _TIMEOUT, 0.2)
    for host, unit in started:
        if _has_failed(host, unit):
            host.run(["systemctl", "stop", unit])
            yield f"{host.name}: {unit} does not start with the site's settings. Its log is in {host.folder.logs}."


def _units(host: HostCopy) -> list[str]:
    is_controller = host.record["is_controller"]
    return [
        *["placement-api"] * (is_controller and PLACEMENT_CONF in host.settings),
        *_CONTROL_UNITS * (is_controller and NOVA_CONF in host.settings),
        *["nova-compute"] * bool(host.record["facts"]),
    ]


def _has_settled(host: Host) -> bool:
    return control.is_served(host.folder.path / control.NOVA_COMPUTE) or _has_failed(host, "nova-compute")


def _has_failed(host: Host, unit: str) -> bool:
    state = control.call(host.folder.path / control.SYSTEMD, "show", name=f"{unit}.service")
    return bool(state["ActiveState"] != "active" or state["NRestarts"])
