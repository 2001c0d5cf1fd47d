"""RHOSO's control plane: its settings from an export of its resource, and a patch that changes them."""

from __future__ import annotations

import functools
from collections.abc import Iterator, Mapping
from dataclasses import replace
from typing import Any

from ....module_utils._model.errors import GpuError
from ....module_utils._model.nova import NovaChange, Service, ServiceConfig
from ....module_utils._nova_conf.editor import edit
from ....module_utils._nova_conf.ini import Document
from ....module_utils._nova_conf.lines import gpu_lines
from ....module_utils._nova_conf.reader import Reader
from ....module_utils._nova_conf.validation import validated
from ..change import DeployerChange, Files, Inputs
from ..yaml_text import dump, load, text_at, value_at

EXPORT = "controlplane.yaml"
PATCH = "gpufleet-controlplane-patch.yaml"
# What nova-operator's own file gives the scheduler.
_OPERATOR_DEFAULTS = (
    "[filter_scheduler]\nenabled_filters = AggregateInstanceExtraSpecsFilter,ComputeFilter,ComputeCapabilitiesFilter,"
    "ImagePropertiesFilter,ServerGroupAntiAffinityFilter,ServerGroupAffinityFilter,SameHostFilter,DifferentHostFilter,"
    "PciPassthroughFilter,NUMATopologyFilter\n"
)

Place = tuple[str, ...]  # of a customServiceConfig in the control plane


def read_control_plane(inputs: Inputs, major: int) -> tuple[ServiceConfig, ...]:
    """Its services are pods, so the exported resource stands in for their files."""
    configs: dict[Service, ServiceConfig] = {}
    for _, reader in _readers(_export(inputs), major):
        found = reader.settings()
        # Of the cells' conductors, one that lags speaks for all.
        if reader.service not in configs or not found.pci_in_placement:
            custom = reader.documents[-1]
            # A scheduler's image may bring filters of its own, of which the export does not tell.
            scheduling = reader.scheduling() if reader.service is Service.API else None
            configs[reader.service] = ServiceConfig(
                service=reader.service,
                files=(custom.path,),
                settings=found,
                lines=gpu_lines([custom]),
                rejected=reader.rejected(),
                scheduling=scheduling,
            )
    return tuple(configs.values())


def render_patch(wanted: DeployerChange, inputs: Inputs) -> Files:
    resource = _export(inputs)
    patch: dict[str, Any] = {}
    for place, reader in _readers(resource, wanted.major):
        custom = reader.documents[-1]
        edit(
            [replace(reader, documents=[custom])], [], _with_whole_list(validated(wanted.change, wanted.major), reader)
        )
        if custom.text != custom.original:
            parent = functools.reduce(lambda mapping, key: mapping.setdefault(key, {}), place[:-1], patch)
            parent[place[-1]] = custom.text
    if not patch:
        return {}
    # With the version, the cluster refuses the patch if the resource has changed since its export.
    if version := value_at(resource, ("metadata", "resourceVersion")):
        patch["metadata"] = {"resourceVersion": version}
    return {PATCH: dump(patch)}


def _with_whole_list(change: NovaChange, reader: Reader) -> NovaChange:
    """nova-operator's own file cannot be edited, so a further filter needs all of them in customServiceConfig."""
    in_effect = reader.settings().enabled_filters or ()
    missing = [name for name in change.filters if name not in in_effect]
    return replace(change, filters=(*in_effect, *missing) if missing else ())


def _export(inputs: Inputs) -> dict[str, Any]:
    resource = load(EXPORT, inputs.read(EXPORT) or "")
    if resource.get("kind") != "OpenStackControlPlane":
        raise GpuError(
            f"The control plane's settings are read from {EXPORT} in gpu_nova_deployer_dir. "
            f"Export it: oc get openstackcontrolplane NAME -o yaml > {EXPORT}"
        )
    return resource


def _readers(resource: Mapping[str, Any], major: int) -> Iterator[tuple[Place, Reader]]:
    nova = ("spec", "nova", "template")
    cells = value_at(resource, (*nova, "cellTemplates"))
    if not (cells and isinstance(cells, dict) and all(isinstance(cell, str) for cell in cells)):
        raise GpuError(f"{EXPORT} lists no cellTemplates. Export it from the cluster, which fills in the defaults.")
    places = [
        (Service.API, (*nova, "apiServiceTemplate")),
        (Service.SCHEDULER, (*nova, "schedulerServiceTemplate")),
        *((Service.CONDUCTOR, (*nova, "cellTemplates", cell, "conductorServiceTemplate")) for cell in cells),
        (Service.PLACEMENT, ("spec", "placement", "template")),
    ]
    for service, template in places:
        place = (*template, "customServiceConfig")
        custom = Document(".".join(place), text_at(EXPORT, resource, place))
        yield place, Reader(service, [Document("defaults", _OPERATOR_DEFAULTS), custom], major)
