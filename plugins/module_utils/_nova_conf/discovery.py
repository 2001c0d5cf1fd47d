"""Which of the services are on this host, under which unit, and with which files."""

from __future__ import annotations

import re
from collections.abc import Collection, Mapping, Sequence
from dataclasses import dataclass, replace
from pathlib import Path

from .. import _kolla as kolla
from .._model.errors import GpuError
from .._model.nova import NEVER_EDITED, OPENSTACK_HELM, OTHER_DEPLOYER, PACKAGES, SUNBEAM, Service
from .._model.wording import suggest
from .._system import Container, Runner, find_container, find_tool
from . import snap
from .launch import Launch, files_in, launch_of, launch_of_process, text_or_nothing
from .owners import owner_of
from .pods import control_pods, is_chart_pod
from .processes import nova_computes
from .systemd import Unit, show_units

_UNITS = {
    Service.COMPUTE: (
        "nova-compute",
        "openstack-nova-compute",
        "devstack@n-cpu",
        "edpm_nova_compute",
        snap.COMPUTE_UNIT,
    ),
    Service.API: (
        "nova-api",
        "nova-api-os-compute",
        "openstack-nova-api",
        "openstack-nova-os-compute-api",
        "devstack@n-api",
    ),
    Service.SCHEDULER: ("nova-scheduler", "openstack-nova-scheduler", "devstack@n-sch"),
    Service.CONDUCTOR: ("nova-conductor", "openstack-nova-conductor", "devstack@n-super-cond", "devstack@n-cond"),
    Service.PLACEMENT: ("placement-api", "devstack@placement-api"),
}
# A unit of another name, as each cell's conductor has, stands for a control service if it runs that program.
_OTHER_UNITS = ("*nova*", "*placement*", "devstack@n-*")
_PROGRAMS = {
    Service.API: ("nova-api", "nova-api-os-compute", "nova-api-wsgi"),
    Service.SCHEDULER: ("nova-scheduler",),
    Service.CONDUCTOR: ("nova-conductor",),
    Service.PLACEMENT: ("placement-api",),
}
# A web server stands for a service only where one of its sites loads it.
_SITES = {"apache2": "/etc/apache2/sites-enabled", "httpd": "/etc/httpd/conf.d", "uwsgi": "/etc/uwsgi/apps-enabled"}
_APPLICATIONS = {
    Service.API: r"nova-api(?![\w-]*meta)|osapi_compute",
    Service.PLACEMENT: r"placement-api|placement[./]wsgi",
}
_IN_CONTAINERS = ("kolla", "edpm")
_EDPM_FOLDERS = ("/var/lib/openstack/nova", "/var/lib/openstack/config/nova")


@dataclass(frozen=True)
class Installed:
    launch: Launch
    files: tuple[str, ...]
    unit: Unit | None = None
    deployer: str | None = None
    folders: tuple[str, ...] = ()  # of drop-ins
    container: Container | None = None
    pid: int = 0  # of a process that no known unit or container runs

    @property
    def service(self) -> Service:
        return self.launch.service

    @property
    def running(self) -> bool | None:
        """Kolla's older releases have no units."""
        witness = self.container or self.unit
        return witness.running if witness else bool(self.pid) or None

    @property
    def unit_name(self) -> str | None:
        return self.unit.name if self.unit else None


def discover(
    run: Runner, given_files: Mapping[Service, tuple[str, ...]], fallen: Collection[str] = ()
) -> list[Installed]:
    """Every service, requested or not, since they may share files. A control service may run under several units.

    `fallen` names units that count although they do not run, because a change may have stopped them.
    """
    names = [*(name for service in Service for name in _UNITS[service]), *_SITES]
    names += [kolla.unit_name(name) for service in Service for name in _kolla_containers(service)]
    units = show_units(run, [*names, *fallen, *_OTHER_UNITS]) if find_tool("systemctl") else {}
    found = []
    for service in Service:
        instances = _detect(run, service, units, fallen)
        if service in given_files:
            instances = [
                _with_files(each, given_files[service]) for each in instances or [Installed(Launch(service), ())]
            ]
        found += instances
    packaged = [each for each in found if each.deployer == PACKAGES]
    owner = owner_of(file for each in packaged for file in each.files) if packaged else None
    return [replace(each, deployer=owner) if owner and each in packaged else each for each in found]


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


def _detect(run: Runner, service: Service, units: Mapping[str, Unit], fallen: Collection[str]) -> list[Installed]:
    instances = _in_use(_candidates(run, service, units), fallen)
    if service is Service.COMPUTE:
        return _real_compute(next(iter(instances), None))
    if any(found.running for found in instances):
        return instances
    return [_from_process(launch, pid) for pid, launch in control_pods(service).items()] or instances


def _with_files(installed: Installed, files: tuple[str, ...]) -> Installed:
    """Files that the operator names may be edited, whatever has started the process."""
    deployer = None if installed.deployer in NEVER_EDITED else installed.deployer
    return replace(installed, files=files, folders=(), deployer=deployer)


def _in_use(candidates: Sequence[Installed], fallen: Collection[str]) -> list[Installed]:
    """RDO installs a unit for the API even where httpd serves it, and a move into containers may leave units behind."""

    def has_fallen(found: Installed) -> bool:
        return bool(found.unit and (found.unit.crashing or found.unit.name in fallen))

    if not candidates:
        return []
    first = max(candidates, key=lambda found: (bool(found.running), bool(found.container), has_fallen(found)))
    if first.service is Service.COMPUTE:
        return [first]
    is_contained = first.deployer in _IN_CONTAINERS
    others = [each for each in candidates if each is not first and (each.deployer in _IN_CONTAINERS) == is_contained]
    return [first, *(found for found in others if found.running or has_fallen(found))]


def _real_compute(found: Installed | None) -> list[Installed]:
    """A process in a pod counts for more than a stopped unit that a package has left."""
    has_own_process = found and found.unit and (found.unit.running or found.unit.pid or found.unit.crashing)
    if found and has_own_process and found.deployer not in _IN_CONTAINERS:
        return [found]
    launches = {pid: launch_of_process(Service.COMPUTE, pid) for pid in nova_computes()}
    pid = next((pid for pid, launch in launches.items() if _serves_guests(launch)), 0)
    if not pid:
        return [found] if found else []
    launch = launches[pid]
    if found and found.deployer in _IN_CONTAINERS:
        return [replace(found, launch=replace(found.launch, environment=launch.environment))]
    return [_from_process(launch, pid)]


def _from_process(launch: Launch, pid: int) -> Installed:
    deployer = OPENSTACK_HELM if is_chart_pod(launch) else OTHER_DEPLOYER
    return Installed(launch, launch.files(), deployer=deployer, folders=launch.folders(), pid=pid)


def _serves_guests(launch: Launch) -> bool:
    """Ironic has a nova-compute of its own, and one without any file has no cloud."""
    return "ironic" not in " ".join(launch.argv) and bool(launch.root or launch.files())


def _candidates(run: Runner, service: Service, units: Mapping[str, Unit]) -> list[Installed]:
    candidates = [_from_unit(service, units[name]) for name in _UNITS[service] if name in units]
    known = {*_SITES, *(name for names in _UNITS.values() for name in names)}
    candidates += [
        _from_unit(service, units[name]) for name in sorted(units.keys() - known) if _runs(units[name], service)
    ]
    candidates += [
        _from_unit(service, units[name], site) for name in _SITES if name in units and (site := _site(service, name))
    ]
    candidates = [
        replace(found, container=_container(run, found.launch.program)) if found.deployer == "edpm" else found
        for found in candidates
    ]
    in_kolla = (_in_kolla(run, service, name, units) for name in _kolla_containers(service) if kolla.has_traces(name))
    return [*candidates, *filter(None, in_kolla)]


def _kolla_containers(service: Service) -> tuple[str, ...]:
    """With enable_cells, the super conductor is the one that builds the scheduler's requests."""
    program = Launch(service).program
    return (program, kolla.SUPER_CONDUCTOR) if service is Service.CONDUCTOR else (program,)


def _in_kolla(run: Runner, service: Service, name: str, units: Mapping[str, Unit]) -> Installed | None:
    """None for a unit that has outlived both its container and its folder."""
    launch, folder = Launch(service), kolla.settings_folder(run, name)
    files, unit = (str(folder / f"{launch.project}.conf"),), units.get(kolla.unit_name(name))
    found = Installed(launch, files, unit, "kolla", container=_container(run, name))
    return found if found.running or found.container or kolla.has_default_folder(name) else None


def _runs(unit: Unit, service: Service) -> bool:
    """Whether the unit starts the service's program, or uWSGI with its application."""
    if service not in _PROGRAMS:
        return False
    command = (*unit.exec_start[:2], *launch_of(service, unit).argv[:2])
    inis = (argument for argument in unit.exec_start if argument.endswith(".ini"))
    return any(Path(word).name in _PROGRAMS[service] for word in command) or any(_loads(ini, service) for ini in inis)


def _from_unit(service: Service, unit: Unit, site: str | None = None) -> Installed:
    if unit.name.startswith("edpm_"):
        files = next(filter(None, (files_in(folder, "*nova*.conf") for folder in _EDPM_FOLDERS)), [])
        # The blank one becomes the container's nova.conf, and the rest its drop-ins.
        files.sort(key=lambda file: Path(file).name != "nova-blank.conf")
        return Installed(
            Launch(service), tuple(files), unit, "edpm", tuple(str(Path(file).parent) for file in files[:1])
        )
    if unit.name == snap.COMPUTE_UNIT:
        launch = snap.launch_in_snap(unit)
        return Installed(launch, launch.files(), unit, SUNBEAM, launch.folders())
    launch = launch_of(service, unit, site)
    in_venv = any(argument.startswith("/openstack/venvs/") for argument in (*launch.argv, *unit.exec_start))
    return Installed(launch, launch.files(), unit, "openstack_ansible" if in_venv else PACKAGES, launch.folders())


def _site(service: Service, server: str) -> str | None:
    sites = files_in(_SITES[server], "*.ini" if server == "uwsgi" else "*.conf")
    return next((site for site in sites if _loads(site, service)), None)


def _loads(site: str, service: Service) -> bool:
    if service not in _APPLICATIONS:
        return False
    loads = rf"(?m)^[ \t]*(WSGIScriptAlias|wsgi-file|module)\b.*({_APPLICATIONS[service]})"
    return bool(re.search(loads, text_or_nothing(site)))


def _container(run: Runner, program: str) -> Container | None:
    try:
        return find_container(run, kolla.container_name(program))
    except GpuError:  # the files can be read without the engine
        return None
