"""The tools whose inputs the collection does not write: where each takes a setting, and which it cannot set."""

from __future__ import annotations

from collections import defaultdict
from collections.abc import Iterable, Mapping
from dataclasses import dataclass
from enum import Enum
from typing import Protocol

from ...module_utils._model.nova import JUJU, PUPPET, SUNBEAM, NovaHost, Service, ServiceConfig, Settings
from ...module_utils._nova_conf.options import default_filters


class Setting(Enum):
    """By the name of its option. One option stands for those that are always set with it."""

    DEVICE_SPEC = "device_spec"
    ALIAS = "alias"
    MDEV_TYPES = "enabled_mdev_types"  # with their device_addresses
    MDEV_CLASS = "mdev_class"
    MAX_INSTANCES = "max_instances"
    REPORT_IN_PLACEMENT = "report_in_placement"
    PCI_IN_PLACEMENT = "pci_in_placement"
    MACHINE_TYPE = "hw_machine_type"
    FILTERS = "enabled_filters"
    QUOTA_DRIVER = "driver"
    PLACEMENT_LIMITS = "max_allocation_candidates"


@dataclass(frozen=True, kw_only=True, eq=False)
class Tool:
    title: str
    places: Mapping[Service, Mapping[Setting, str]]  # where the operator enters each setting
    cannot_set: frozenset[Setting] = frozenset()
    advice: tuple[str, ...] = ()  # for someone who copies the rendered settings
    # Of a tool that runs the API and the scheduler in pods, always with pci_in_placement and these added filters.
    # Its hypervisors all get the aliases of its API.
    fixed_filters: tuple[str, ...] = ()

    @property
    def runs_control_plane(self) -> bool:
        return bool(self.fixed_filters)

    def places_for(self, services: Iterable[Service]) -> dict[str, list[Setting]]:
        found: dict[str, dict[Setting, None]] = defaultdict(dict)
        for service in services:
            for setting, place in self.places.get(service, {}).items():
                found[place][setting] = None
        return {place: list(settings) for place, settings in found.items()}

    def control_config(self, service: Service, compute: ServiceConfig, major: int) -> ServiceConfig:
        """What a service in its pods has, as the file that it writes for nova-compute shows."""
        in_drop_ins = [line.value for line in compute.lines if line.file != compute.files[0]]
        in_own_file = [line.value for line in compute.lines if line.file == compute.files[0]]
        aliases = (line for line in compute.settings.aliases if line in in_own_file or line not in in_drop_ins)
        settings = Settings(
            aliases=tuple(dict.fromkeys(aliases)),
            pci_in_placement=True,
            enabled_filters=(*default_filters(major), *self.fixed_filters),
        )
        return ServiceConfig(service, settings=settings)


_NOVA_CONFIG = "nova::config::nova_config (on a host without nova-scheduler)"
_MANIFEST = "core.config.pci.aliases in the manifest"
_DROP_IN = "a file in /var/snap/openstack-hypervisor/common/etc/nova/nova.conf.d"

TOOLS = {
    JUJU: Tool(
        title="Juju",
        places={
            Service.COMPUTE: {
                Setting.DEVICE_SPEC: "pci-passthrough-whitelist of the charm nova-compute",
                Setting.ALIAS: "pci-alias of the charm nova-compute",
                Setting.MDEV_TYPES: "vgpu-device-mappings of the charm nova-compute-nvidia-vgpu",
            },
            Service.API: {Setting.ALIAS: "pci-alias of the charm nova-cloud-controller"},
            Service.SCHEDULER: {Setting.FILTERS: "scheduler-default-filters of the charm nova-cloud-controller"},
        },
        cannot_set=frozenset(
            {
                Setting.MDEV_CLASS,
                Setting.MAX_INSTANCES,
                Setting.REPORT_IN_PLACEMENT,
                Setting.PCI_IN_PLACEMENT,
                Setting.MACHINE_TYPE,
                Setting.QUOTA_DRIVER,
                Setting.PLACEMENT_LIMITS,
            }
        ),
        advice=(
            "Each option of a charm takes its whole value, so keep the entries that it has now, such as those of NICs.",
            "An option holds for all units of an application. Hosts with different settings need one application each.",
        ),
    ),
    PUPPET: Tool(
        title="Puppet",
        places={
            Service.COMPUTE: {
                Setting.DEVICE_SPEC: "nova::compute::pci::device_specs",
                Setting.ALIAS: "nova::pci::aliases",
                **dict.fromkeys(
                    (Setting.MDEV_TYPES, Setting.MDEV_CLASS, Setting.MAX_INSTANCES), "nova::compute::mdev::mdev_types"
                ),
                Setting.REPORT_IN_PLACEMENT: "nova::compute::pci::report_in_placement",
                Setting.MACHINE_TYPE: "nova::compute::libvirt::hw_machine_type",
                Setting.PCI_IN_PLACEMENT: _NOVA_CONFIG,
            },
            Service.API: {
                Setting.ALIAS: "nova::pci::aliases",
                Setting.PCI_IN_PLACEMENT: _NOVA_CONFIG,
                Setting.QUOTA_DRIVER: "nova::quota::driver",
            },
            Service.CONDUCTOR: {Setting.PCI_IN_PLACEMENT: _NOVA_CONFIG},
            Service.SCHEDULER: {
                Setting.FILTERS: "nova::scheduler::filter::enabled_filters",
                Setting.PCI_IN_PLACEMENT: "nova::scheduler::filter::pci_in_placement",
            },
            Service.PLACEMENT: {Setting.PLACEMENT_LIMITS: "placement::config::placement_config"},
        },
        advice=("Each parameter takes its whole value, so keep the entries that it has now, such as those of NICs.",),
    ),
    SUNBEAM: Tool(
        title="Sunbeam",
        places={
            Service.COMPUTE: {
                Setting.ALIAS: _MANIFEST,
                **dict.fromkeys(
                    (
                        *(Setting.DEVICE_SPEC, Setting.MDEV_TYPES, Setting.MDEV_CLASS, Setting.MAX_INSTANCES),
                        *(Setting.MACHINE_TYPE, Setting.PCI_IN_PLACEMENT),
                    ),
                    _DROP_IN,
                ),
            },
            Service.API: {Setting.ALIAS: _MANIFEST},
        },
        cannot_set=frozenset({Setting.FILTERS, Setting.QUOTA_DRIVER, Setting.PLACEMENT_LIMITS}),
        advice=(
            "Leave the aliases out of the drop-in. The manifest gives them to the API and to every hypervisor.",
            "To take a card out of the snap's own device_spec, list it in core.config.pci.excluded_devices.",
        ),
        fixed_filters=("PciPassthroughFilter", "NUMATopologyFilter", "AggregateInstanceExtraSpecsFilter"),
    ),
}


def settings_in(settings: Settings) -> set[Setting]:
    """Those that have another value than Nova's default."""
    values = {
        Setting.DEVICE_SPEC: settings.device_specs,
        Setting.ALIAS: settings.aliases,
        Setting.MDEV_TYPES: settings.mdev_types,
        Setting.MDEV_CLASS: any(section.mdev_class for section in settings.mdev_types),
        Setting.MAX_INSTANCES: any(section.max_instances for section in settings.mdev_types),
        Setting.REPORT_IN_PLACEMENT: settings.report_in_placement,
        Setting.PCI_IN_PLACEMENT: settings.pci_in_placement,
        Setting.MACHINE_TYPE: settings.machine_types,
        Setting.FILTERS: settings.enabled_filters,
        Setting.PLACEMENT_LIMITS: settings.placement_limits,
    }
    return {setting for setting, value in values.items() if value}


class HostUnderTool(Protocol):
    @property
    def tool(self) -> Tool | None: ...

    @property
    def nova(self) -> NovaHost: ...


class ToolLimits:
    """What cannot be set in one fleet.

    Where a host has a setting that its tool cannot set, the operator keeps a file of their own beside the tool's.
    Servers may depend on that setting, so it counts as possible on all hosts of that tool.
    """

    def __init__(self, hosts: Iterable[HostUnderTool]) -> None:
        self._lacking: dict[Tool, frozenset[Setting]] = {}
        for host in hosts:
            if tool := host.tool:
                self._lacking[tool] = self._lacking.get(tool, tool.cannot_set) - _present_in(host.nova)

    def lacks(self, tool: Tool | None, setting: Setting) -> bool:
        return tool is not None and setting in self._lacking.get(tool, tool.cannot_set)

    def tool_without(self, setting: Setting) -> Tool | None:
        return next((tool for tool, lacking in self._lacking.items() if setting in lacking), None)


def _present_in(nova: NovaHost) -> set[Setting]:
    names = {line.name for config in nova.services for line in config.lines if line.value is not None}
    present = {setting for setting in Setting if setting.value in names}
    present.update(*(settings_in(config.settings) for config in nova.services))
    # The computes get the first of these one round before the controllers get the second.
    flags = {Setting.REPORT_IN_PLACEMENT, Setting.PCI_IN_PLACEMENT}
    return present | flags if present & flags else present
