"""Which of the services are on this host, under which unit, and with which files."""

from __future__ import annotations

import os
import re
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace
from pathlib import Path

from .._model.errors import GpuError
from .._model.nova import Service
from .._model.wording import suggest
from .._system import Container, Runner, find_container, find_tool
from .launch import Launch, files_in, launch_of, text_or_nothing
from .systemd import Unit, show_units

_UNITS = {
    Service.COMPUTE: ("nova-compute", "openstack-nova-compute", "devstack@n-cpu", "edpm_nova_compute"),
    Service.API: ("nova-api", "nova-api-os-compute", "openstack-nova-api", "devstack@n-api"),
    Service.SCHEDULER: ("nova-scheduler", "openstack-nova-scheduler", "devstack@n-sch"),
    Service.CONDUCTOR: ("nova-conductor", "openstack-nova-conductor", "devstack@n-super-cond", "devstack@n-cond"),
    Service.PLACEMENT: ("placement-api", "devstack@placement-api"),
}
# A web server stands for a service only where one of its sites loads it.
_SITES = {"apache2": "/etc/apache2/sites-enabled", "httpd": "/etc/httpd/conf.d", "uwsgi": "/etc/uwsgi/apps-enabled"}
_APPLICATIONS = {
    Service.API: r"nova-api(?![\w-]*meta)|osapi_compute",
    Service.PLACEMENT: r"placement-api|placement[./]wsgi",
}
_EDPM_FOLDERS = ("/var/lib/openstack/nova", "/var/lib/openstack/config/nova")


@dataclass(frozen=True)
class Installed:
    launch: Launch
    files: tuple[str, ...]
    unit: Unit | None = None
    deployer: str | None = None
    folders: tuple[str, ...] = ()  # of drop-ins
    container: Container | None = None

    @property
    def service(self) -> Service:
        return self.launch.service

    @property
    def running(self) -> bool | None:
        """Kolla's older releases have no units."""
        witness = self.container or self.unit
        return witness.running if witness else None


def discover(run: Runner, given_files: Mapping[Service, tuple[str, ...]]) -> list[Installed]:
    """Every service, requested or not, since they may share files."""
    names = [*(name for service in Service for name in (*_UNITS[service], _kolla_unit(service))), *_SITES]
    units = show_units(run, names) if find_tool("systemctl") else {}
    found = []
    for service in Service:
        installed = _detect(run, service, units)
        if service in given_files:
            installed = replace(installed or Installed(Launch(service), ()), files=given_files[service], folders=())
        if installed:
            found.append(installed)
    return found


def parse_service(name: object) -> Service:
    plain = "placement" if name == "placement-api" else re.sub(r"^nova[-_]", "", str(name))
    choices = [service.value for service in Service]
    if plain not in choices:
        raise GpuError(f"{name!r} is no service of Nova's. {suggest(plain, choices)}")
    return Service(plain)


def parse_config_files(value: object, services: Sequence[Service]) -> dict[Service, tuple[str, ...]]:
    if isinstance(value, Mapping):
        return {parse_service(name): _paths(paths) for name, paths in value.items() if paths}
    return {service: _paths(value) for service in services if value and service is not Service.PLACEMENT}


def _paths(value: object) -> tuple[str, ...]:
    paths = value if isinstance(value, list) else [value]
    for path in paths:
        if not isinstance(path, str) or not Path(path).is_absolute() or "\0" in path:
            raise GpuError(f"config_files holds {path!r}. Give absolute paths, such as /etc/nova/nova.conf.")
    return tuple(map(str, paths))


def _detect(run: Runner, service: Service, units: Mapping[str, Unit]) -> Installed | None:
    candidates = [_from_unit(service, units[name]) for name in _UNITS[service] if name in units]
    candidates += [
        _from_unit(service, units[name], site) for name in _SITES if name in units and (site := _site(service, name))
    ]
    plain = Launch(service)
    kolla_file = f"/etc/kolla/{plain.program}/{plain.project}.conf"
    if os.path.exists(Path(kolla_file).parent):  # noqa: PTH110 - Path raises where permission is lacking
        candidates.append(Installed(plain, (kolla_file,), units.get(_kolla_unit(service)), "kolla"))
    candidates = [
        replace(found, container=_container(run, service)) if found.deployer in ("kolla", "edpm") else found
        for found in candidates
    ]
    # RDO installs a unit for the API even where httpd serves it, and a move into containers may leave units behind.
    return max(candidates, key=lambda found: (bool(found.running), bool(found.container)), default=None)


def _from_unit(service: Service, unit: Unit, site: str | None = None) -> Installed:
    if unit.name.startswith("edpm_"):
        files = next(filter(None, (files_in(folder, "*nova*.conf") for folder in _EDPM_FOLDERS)), [])
        # The blank one becomes the container's nova.conf, and the rest its drop-ins.
        files.sort(key=lambda file: Path(file).name != "nova-blank.conf")
        return Installed(
            Launch(service), tuple(files), unit, "edpm", tuple(str(Path(file).parent) for file in files[:1])
        )
    launch = launch_of(service, unit, site)
    in_venv = any(argument.startswith("/openstack/venvs/") for argument in (*launch.argv, *unit.exec_start))
    return Installed(launch, launch.files(), unit, "openstack_ansible" if in_venv else "packages", launch.folders())


def _site(service: Service, server: str) -> str | None:
    if service not in _APPLICATIONS:
        return None
    loads = re.compile(rf"(?m)^[ \t]*(WSGIScriptAlias|wsgi-file|module)\b.*({_APPLICATIONS[service]})")
    sites = files_in(_SITES[server], "*.ini" if server == "uwsgi" else "*.conf")
    return next((site for site in sites if loads.search(text_or_nothing(site))), None)


def _container(run: Runner, service: Service) -> Container | None:
    try:
        return find_container(run, _container_name(service))
    except GpuError:  # the files can be read without the engine
        return None


def _container_name(service: Service) -> str:
    return Launch(service).program.replace("-", "_")


def _kolla_unit(service: Service) -> str:
    return f"kolla-{_container_name(service)}-container"
