"""How a change to Nova's settings takes effect. Under a deployer, an edit on the host lasts only until its next run."""

from __future__ import annotations

import re
from collections.abc import Iterable, Sequence
from pathlib import PurePosixPath

from ...module_utils._kolla import SUPER_CONDUCTOR
from ...module_utils._model.nova import (
    OPENSTACK_HELM,
    OTHER_DEPLOYER,
    PACKAGES,
    NovaChange,
    Service,
    ServiceConfig,
    Settings,
)
from ...module_utils._model.wording import listing
from .._deployers.change import (
    ATMOSPHERE,
    CHART_DEPLOYERS,
    EDPM,
    INPUT_DEPLOYERS,
    KAYOBE,
    KOLLA,
    KOLLA_DEPLOYERS,
    OPENSTACK_ANSIBLE,
    OSISM,
    DeployerChange,
    Destination,
    Running,
)
from .._deployers.edits import DEPLOYERS
from .._deployers.tools import Setting, Tool
from .._fleet.fleet import Fleet
from .._fleet.host import Host
from .._fleet.survey import FILES
from .._text import command
from .phrases import PROVISION

_ANY_HOST = "HOST"
_TITLES = {
    KOLLA: "Kolla-Ansible",
    KAYOBE: "Kayobe",
    OSISM: "OSISM",
    OPENSTACK_ANSIBLE: "OpenStack-Ansible",
    EDPM: "RHOSO",
    OPENSTACK_HELM: "Helm",
    ATMOSPHERE: "Atmosphere",
}
_USUAL_FOLDERS = {
    KOLLA: "/etc/kolla/config",
    KAYOBE: "$KAYOBE_CONFIG_PATH/kolla/config",
    OSISM: "/opt/configuration/environments/kolla/files/overlays",
    OPENSTACK_ANSIBLE: "/etc/openstack_deploy",
}
_TEMPLATES = {
    Service.API: "spec.nova.template.apiServiceTemplate",
    Service.SCHEDULER: "spec.nova.template.schedulerServiceTemplate",
    Service.CONDUCTOR: "each conductorServiceTemplate",
    Service.PLACEMENT: "spec.placement.template",
}


def change(host: Host, config: ServiceConfig, edit: str) -> str:
    """Whole sentences, from the start of one that says what to change in this service's settings."""
    if host.deployer == PACKAGES:
        return f"{edit}, then {_restart(_readers_of_its_files(host, config))}."
    if host.tool:
        return f"{edit}. {_through_tool(host.tool, [config.service], edit)}"
    return f"{edit}. {_through_deployer(host, [config.service], host.record.deployer_host or host.name)}"


def change_everywhere(fleet: Fleet, services: Sequence[Service], edit: str) -> str:
    """As `change`, for every host that has one of these services."""
    edit = f"{edit} for every {listing(service.program for service in services)}"
    by_deployer = {host.deployer: host for host in reversed(fleet.hosts_under_a_deployer)}
    ways = [
        _through_tool(host.tool, services, edit) if host.tool else _through_deployer(host, services, _ANY_HOST)
        for _, host in sorted(by_deployer.items())
    ]
    if ways:
        return " ".join([f"{edit}.", *dict.fromkeys(ways)])
    return f"{edit}, then restart Nova's services on those hosts."


def loading(host: Host, configs: Sequence[ServiceConfig]) -> str:
    """What makes these services read files that are right already."""
    deployer = host.deployer
    # Under COPY_ONCE, a container that restarts keeps its old copy of the file.
    if deployer in KOLLA_DEPLOYERS:
        name = host.record.deployer_host or host.name
        return _deploying(host, [config.service for config in configs], name)
    if deployer in CHART_DEPLOYERS:
        programs = dict.fromkeys(config.service.program for config in configs)
        return f"delete the pod of {listing(programs)} on this host, so that Kubernetes starts a new one"
    return _restart(configs)


def _readers_of_its_files(host: Host, config: ServiceConfig) -> list[ServiceConfig]:
    """Any of them that did not restart would be config-pending."""
    others = (each for each in host.nova.services if each.running is not False)
    return [config, *(each for each in others if set(each.files) & set(config.files))]


def _restart(configs: Sequence[ServiceConfig]) -> str:
    units = dict.fromkeys(config.unit for config in configs if config.unit)
    programs = dict.fromkeys(config.service.program for config in configs if not config.unit)
    steps = [f"run {command('systemctl', 'restart', *units)}"] if units else []
    if programs:
        steps.append(f"restart {listing(programs)}")
    return " and ".join(steps)


def _through_tool(tool: Tool, services: Sequence[Service], edit: str) -> str:
    programs = listing(service.program for service in services)
    if lacking := [each.value for each in Setting if each in tool.cannot_set and re.search(rf"\b{each.value}\b", edit)]:
        folder = "/etc/placement/placement.conf.d" if Service.PLACEMENT in services else "/etc/nova/nova.conf.d"
        return (
            f"{tool.title} cannot set {listing(lacking)}, so make that change in a file of your own in {folder}, "
            f"and restart {programs}."
        )
    places = "; ".join(
        f"{listing(setting.value for setting in settings)} in {place}"
        for place, settings in tool.places_for(services).items()
    )
    return (
        f"Make the change through {tool.title}, which would undo an edit of its own file, and have it restart "
        f"{programs}.{f' It takes {places}.' if places else ''}"
    )


def _through_deployer(host: Host, services: Sequence[Service], name: str) -> str:
    deployer = host.deployer
    if deployer not in INPUT_DEPLOYERS:
        tool = "the tool that deploys Nova" if deployer in (FILES, OTHER_DEPLOYER) else deployer.title()
        programs = listing(service.program for service in services)
        return f"Make the change through {tool}, which would undo an edit on the host, and have it restart {programs}."
    sentences = [
        f"{_TITLES[deployer]} would undo an edit on the host, so make the change in {_inputs(host, services, name)}."
    ]
    if deployer in KOLLA_DEPLOYERS:
        sentences.append("An option there replaces all its lines in earlier files, so copy those that must stay.")
    elif deployer == OPENSTACK_ANSIBLE:
        sentences.append("A variable there replaces its value for the host's groups, so copy what must stay.")
    if host.record.deployer_dir and any(each.record.pools for each in host.fleet.computes):
        if deployer in CHART_DEPLOYERS:
            sentences.append(f"Run {PROVISION} so that the values of gpufleet.compute follow.")
        else:
            sentences.append(
                f"Keep above the block of gpufleet.compute, and run {PROVISION} so that the block follows."
            )
    return " ".join([*sentences, f"Then {_deploying(host, services, name)}."])


def _inputs(host: Host, services: Sequence[Service], name: str) -> str:
    deployer = host.deployer
    if deployer == EDPM:
        return listing(map(_rhoso_input, services))
    if deployer in CHART_DEPLOYERS:
        return listing(dict.fromkeys(_chart_input(service, name) for service in services))
    folder = PurePosixPath(host.record.deployer_dir or _USUAL_FOLDERS[deployer])
    if deployer != OPENSTACK_ANSIBLE:
        files = [_kolla_file(service, name) for service in services]
        if Service.CONDUCTOR in services and _has_super_conductor(host.fleet):
            files.append(f"nova/{SUPER_CONDUCTOR}.conf")
        return listing(folder / file for file in files)
    variables = "nova_device_spec, nova_pci_alias, nova_enabled_mdev_types or nova_nova_conf_overrides"
    if Service.PLACEMENT in services:
        variables = "placement_placement_conf_overrides"
    return f"{folder / 'host_vars' / name}.yml, as {variables}"


def _kolla_file(service: Service, name: str) -> str:
    if service is Service.PLACEMENT:
        return "placement/placement-api.conf"
    return f"nova/{name}/nova-compute.conf" if service is Service.COMPUTE else f"nova/{service.program}.conf"


def _has_super_conductor(fleet: Fleet) -> bool:
    configs = (config for each in fleet.controllers if each.record.nova for config in each.nova.services)
    return any(PurePosixPath(file).parent.name == SUPER_CONDUCTOR for config in configs for file in config.files)


def _rhoso_input(service: Service) -> str:
    if service is Service.COMPUTE:
        return "the ConfigMap of the node set's Nova service"
    return f"the customServiceConfig of {_TEMPLATES[service]} in the OpenStackControlPlane"


def _chart_input(service: Service, name: str) -> str:
    if service is Service.PLACEMENT:
        return "conf.placement of your values for the placement chart"
    place = "conf.nova of your values for the nova chart"
    if service is Service.COMPUTE:
        return f"{place}, or of their entry for {name} in conf.overrides.nova_compute.hosts"
    return place


def _deploying(host: Host, services: Iterable[Service], name: str) -> str:
    deployer = host.deployer
    if deployer in CHART_DEPLOYERS:
        return "deploy the chart with your usual command"
    if deployer == EDPM:
        if Service.COMPUTE in services:
            return "create a new OpenStackDataPlaneDeployment for the node set"
        return "wait until the pods have restarted"
    wanted = DeployerChange(
        destination=Destination(deployer, host.record.deployer_dir or "", name),
        major=host.release.major,
        major_is_assumed=not host.nova.version,
        change=NovaChange(placement_limits=True),
        services=tuple(Running(service, Settings()) for service in services),
    )
    each = f", with each of those hosts as {_ANY_HOST}" if name == _ANY_HOST else ""
    return f"run `{DEPLOYERS[deployer].command(wanted)}` with your usual options{each}"
