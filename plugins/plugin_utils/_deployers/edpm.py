"""RHOSO: a ConfigMap for each node set, and a patch of the control plane's customServiceConfig."""

from __future__ import annotations

import shlex
from collections.abc import Iterator
from pathlib import Path

from ...module_utils._model.nova import Service
from ...module_utils._nova_conf.ini import Document
from ...module_utils._nova_conf.lines import is_gpu_option
from .change import DeployerChange, Files, Inputs, Warn
from .edpm_control_plane import EXPORT, PATCH, Place, render_patch
from .edpm_node_set import KEY, manifest_names, render_node_set
from .yaml_text import load

# The patch repeats the operator's customServiceConfig, which may hold passwords.
NEW_FILE_MODE = 0o600


def render(order: DeployerChange, inputs: Inputs, warn: Warn) -> Files:
    if order.services[0].service is Service.COMPUTE:
        return render_node_set(order, order.services[0], inputs)
    return render_patch(order, inputs)


def command(order: DeployerChange) -> str:
    def oc(*words: str) -> str:
        return f"{shlex.join(['oc', *words])} {order.destination.arguments}".strip()

    folder = Path(order.destination.folder)
    if order.services[0].service is Service.COMPUTE:
        config_map, deployment = (str(folder / name) for name in manifest_names(order))
        return f"{oc('apply', '-f', config_map)} && {oc('create', '-f', deployment)}"
    export = str(folder / EXPORT)
    patch = oc("patch", "-f", export, "--type", "merge", "--patch-file", str(folder / PATCH), "-o", "yaml")
    return f"{patch} > {shlex.quote(export + '.new')} && {shlex.join(['mv', export + '.new', export])}"


def gpu_options(path: str, text: str) -> str:
    def walk(value: object, place: Place) -> Iterator[str]:
        if isinstance(value, dict):
            for key, item in value.items():
                yield from walk(item, (*place, str(key)))
        elif isinstance(value, str) and place[-1] in (KEY, "customServiceConfig"):
            for entry in filter(is_gpu_option, Document(path, value).entries):
                yield f"{'.'.join(place[1:-1]) or KEY}: [{entry.section}] {entry.name} = {entry.value}\n"

    return "".join(walk(load(path, text), ()))
