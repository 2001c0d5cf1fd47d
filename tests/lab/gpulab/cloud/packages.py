"""What a distribution's OpenStack packages would put on a host: programs, units and settings."""

import sys
from collections.abc import Iterable, Iterator
from dataclasses import dataclass
from pathlib import Path

from gpulab.cloud import settings
from gpulab.cloud.endpoints import Endpoints
from gpulab.host.entrance import ENVIRONMENT
from gpulab.host.files import HostFile, script
from gpulab.spec import HostSpec, SiteSpec
from gpulab.warm.forking import WarmProcess

_NOVA_CONF = "--config-file=/etc/nova/nova.conf"
# numpy, which Nova imports, would otherwise start a thread for every core.
_ENVIRONMENT = {"OPENBLAS_NUM_THREADS": "1", "PYTHONWARNINGS": "ignore"}


@dataclass(frozen=True)
class Service:
    program: str
    unit: str
    module: str
    arguments: tuple[str, ...] = ()
    port: int | None = None


def services(site: SiteSpec, host: HostSpec, endpoints: Endpoints) -> Iterator[Service]:
    def nova(program: str, *arguments: str, port: int | None = None) -> Service:
        if host.packaging == "rdo":
            return Service(program, f"openstack-{program}", "nova", port=port)
        return Service(program, program, "nova", (_NOVA_CONF, *arguments), port)

    if host is site.controllers[0]:
        yield Service("keystone-api", "keystone", "keystone", port=endpoints.keystone)
        yield Service("gpulab-stubs", "gpulab-stubs", "stubs", port=endpoints.stubs)
    if host.controller:
        yield Service("placement-api", "placement-api", "placement", port=endpoints.placement)
        yield nova("nova-api", port=endpoints.nova)
        yield nova("nova-conductor")
        yield nova("nova-scheduler")
    if host.compute:
        yield nova("nova-compute", "--config-file=/etc/nova/nova-compute.conf")


def files(site: SiteSpec, host: HostSpec, endpoints: Endpoints) -> Iterator[HostFile]:
    for service in services(site, host, endpoints):
        python = site.nova_python if service.module == "nova" else sys.executable
        yield script(f"/usr/bin/{service.program}", str(python), f"gpulab.services.{service.module}")
        yield HostFile(f"/usr/lib/systemd/system/{service.unit}.service", _unit(service))
    yield script("/usr/bin/nova-manage", str(site.nova_python), "gpulab.services.nova")
    yield HostFile("/etc/nova/nova.conf", settings.nova(host, endpoints), 0o640, "nova")
    yield HostFile("/var/log/nova/nova-manage.log", "")
    if host.compute:
        yield HostFile("/var/lib/nova/instances/.keep", "")
        if host.packaging == "debian":
            yield HostFile("/etc/nova/nova-compute.conf", settings.ini(settings.HYPERVISOR), 0o640, "nova")
    if host.controller:
        paste = site.nova_python.parent.parent / "etc/nova/api-paste.ini"
        yield HostFile("/etc/nova/api-paste.ini", paste.read_text(), 0o640, "nova")
        yield HostFile("/etc/placement/placement.conf", settings.placement(endpoints), 0o640, "placement")
        yield HostFile("/var/log/placement/placement-api.log", "")
    if host is site.controllers[0]:
        yield HostFile("/etc/keystone/keystone.conf", settings.keystone(), 0o640)


def warm_programs(site: SiteSpec, installed: Iterable[Service]) -> dict[str, WarmProcess]:
    """An older Nova has its own Python, and Keystone registers options that clash with Nova's."""
    programs = [f"/usr/bin/{service.program}" for service in installed if service.module in ("nova", "placement")]
    if not programs or site.nova_python.parent != Path(sys.executable).parent:
        return {}
    return dict.fromkeys(programs, WarmProcess("gpulab.warm.openstack_services", ENVIRONMENT | _ENVIRONMENT))


def _unit(service: Service) -> str:
    environment = [
        *(f"{name}={value}" for name, value in _ENVIRONMENT.items()),
        *([f"LISTEN_PORT={service.port}"] if service.port else []),
    ]
    return (
        f"[Unit]\nDescription=OpenStack {service.program}\n\n"
        "[Service]\nType=simple\n"
        f"Environment={' '.join(environment)}\n"
        f"ExecStart={' '.join([f'/usr/bin/{service.program}', *service.arguments])}\n"
        "Restart=on-failure\nRestartSec=2\nTimeoutStopSec=3\n\n"
        "[Install]\nWantedBy=multi-user.target\n"
    )
