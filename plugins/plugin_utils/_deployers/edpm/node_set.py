"""The ConfigMap that gives a RHOSO node set its drop-in, and the deployment that carries it to the hosts."""

from __future__ import annotations

import re
from dataclasses import replace
from pathlib import Path

from ....module_utils._model.errors import GpuError
from ....module_utils._model.nova import NovaChange, Service, Settings
from ....module_utils._nova_conf import options
from ....module_utils._nova_conf.ini import Document, Entry
from ....module_utils._nova_conf.reader import Reader
from ....module_utils._nova_conf.render import render as render_change
from ....module_utils._nova_conf.values import items_of
from ..block import Shared
from ..change import DeployerChange, Destination, Files, Inputs, Running, Warn
from ..record import NOTHING, REPEATED, advance, own_items, supersedes
from ..yaml_text import dump, load, text_at

KEY = "90-nova-gpufleet.conf"
_LABEL = "nova-compute"
_RESOURCE_NAME = re.compile(r"[a-z0-9]([a-z0-9.-]*[a-z0-9])?")


def manifest_names(wanted: DeployerChange) -> tuple[str, str]:
    return f"gpufleet-{wanted.destination.name}-configmap.yaml", f"gpufleet-{wanted.destination.name}-deployment.yaml"


def render_node_set(wanted: DeployerChange, running: Running, inputs: Inputs, warn: Warn) -> Files:
    config_map, deployment = manifest_names(wanted)
    old = text_at(config_map, load(config_map, inputs.read(config_map) or ""), ("data", KEY))
    shared = Shared.parse(config_map, old, _LABEL)
    if not shared.records and any(Path(line.file).name == KEY for line in running.lines):
        raise GpuError(f"The host has {KEY}, but {config_map} is missing. Export that ConfigMap there.")
    record = advance(shared.records.get("compute", NOTHING), wanted, running)
    if record == NOTHING and not old:
        return {}
    text = shared.compose({"compute": record}, _drop_in(record, running, wanted.major))
    if text != old and not wanted.destination.node_set_service:
        warn("The deployment will run every service of the node set. Set gpu_nova_node_set_service to run only Nova's.")
    name = f"gpufleet-{wanted.destination.name}"
    return {
        config_map: dump({"apiVersion": "v1", "kind": "ConfigMap", "metadata": {"name": name}, "data": {KEY: text}}),
        deployment: dump(_deployment(wanted.destination)),
    }


def _deployment(destination: Destination) -> dict[str, object]:
    """The service has no default. RHOSO's own `nova` would delete the drop-ins of the node set's service."""
    spec = {"nodeSets": [destination.name]}
    if service := destination.node_set_service:
        if not _RESOURCE_NAME.fullmatch(service):
            raise GpuError(
                f"gpu_nova_node_set_service is {service!r}. Give one name from `oc get openstackdataplaneservice`."
            )
        spec["servicesOverride"] = [service]
    return {
        "apiVersion": "dataplane.openstack.org/v1beta1",
        "kind": "OpenStackDataPlaneDeployment",
        "metadata": {"generateName": "gpufleet-"},  # a deployment runs once, so each needs a new name
        "spec": spec,
    }


def superseded_places(wanted: DeployerChange) -> list[str]:
    """The lines of other ConfigMaps that must go. No drop-in can cancel them."""
    return [
        f"{entry.name} in line {entry.end} of {entry.file}"
        for entry in _foreign_entries(wanted.services[0])
        for option in REPEATED
        if option.is_set_by(entry)
        and any(
            supersedes(wanted.change, option, item) and item not in own_items(wanted.change, option)
            for item in items_of(entry.value)
        )
    ]


def _drop_in(record: NovaChange, running: Running, major: int) -> str:
    """Lines add up across drop-ins, so it can neither repeat another file's line nor take one away."""
    others = Document("other ConfigMaps", "")
    for entry in _foreign_entries(running):
        others.add(entry.section, entry.name, entry.value)
        if entry.file > KEY and not any(option.is_set_by(entry) for option in REPEATED):
            raise GpuError(f"{entry.file} sets {entry.name}, and is read after {KEY}. Give it a lower number.")
    theirs = Reader(Service.COMPUTE, [others], major).settings()
    present = [item for line in (*theirs.device_specs, *theirs.aliases) for item in items_of(line)]
    change = replace(
        record,
        device_specs=tuple(spec for spec in record.device_specs if spec not in present),
        aliases=tuple(alias for alias in record.aliases if alias not in present),
    )
    text = Document(KEY, render_change(change, Settings(mdev_types=theirs.mdev_types), major))
    # The other files' options of a type must not show through where the pool has none.
    earlier = {section.type: section for section in theirs.mdev_types}
    for section in record.mdev_types:
        for name, unset in (("mdev_class", options.DEFAULT_MDEV_CLASS), ("max_instances", "")):
            if getattr(earlier.get(section.type), name, None) and not getattr(section, name):
                text.add(f"mdev_{section.type}", name, unset)
    return "".join(line for line in text.text.splitlines(keepends=True) if line.strip() and line[0] != "#")


def _foreign_entries(running: Running) -> list[Entry]:
    return [
        Entry(Path(line.file).name, line.line - 1, line.line, line.section, line.name, line.value)
        for line in running.lines
        if line.value is not None and Path(line.file).name != KEY
    ]
