"""RHOSO: a ConfigMap for each node set, and a patch of the control plane's customServiceConfig."""

from __future__ import annotations

import shlex
from collections.abc import Iterator
from pathlib import Path

from ....module_utils._model.nova import Service
from ....module_utils._model.wording import listing
from ....module_utils._nova_conf.ini import Document
from ....module_utils._nova_conf.lines import is_gpu_option
from ..change import DeployerChange, Files, Inputs, Warn
from ..yaml_text import load
from .control_plane import EXPORT, PATCH, Place, render_patch
from .node_set import KEY, manifest_names, render_node_set, superseded_places

# The patch repeats the operator's customServiceConfig, which may hold passwords.
NEW_FILE_MODE = 0o600


def render(wanted: DeployerChange, inputs: Inputs, warn: Warn) -> Files:
    if wanted.services[0].service is Service.COMPUTE:
        return render_node_set(wanted, wanted.services[0], inputs, warn)
    return render_patch(wanted, inputs)


def command(wanted: DeployerChange) -> str:
    def oc(*words: str) -> str:
        return f"{shlex.join(['oc', *words])} {wanted.destination.arguments}".strip()

    folder = Path(wanted.destination.folder)
    if wanted.services[0].service is Service.COMPUTE:
        config_map, deployment = (str(folder / name) for name in manifest_names(wanted))
        return f"{oc('apply', '-f', config_map)} && {oc('create', '-f', deployment)}"
    export = str(folder / EXPORT)
    patch = oc("patch", "-f", export, "--type", "merge", "--patch-file", str(folder / PATCH), "-o", "yaml")
    return f"{patch} > {shlex.quote(export + '.new')} && {shlex.join(['mv', export + '.new', export])}"


def first_step(wanted: DeployerChange) -> str | None:
    places = superseded_places(wanted)
    return f"Remove what the pools replace from your own ConfigMaps: {listing(places)}." if places else None


def gpu_options(path: str, text: str) -> str:
    def walk(value: object, place: Place) -> Iterator[str]:
        if isinstance(value, dict):
            for key, item in value.items():
                yield from walk(item, (*place, str(key)))
        elif isinstance(value, str) and place[-1] in (KEY, "customServiceConfig"):
            for entry in filter(is_gpu_option, Document(path, value).entries):
                yield f"{'.'.join(place[1:-1]) or KEY}: [{entry.section}] {entry.name} = {entry.value}\n"

    return "".join(walk(load(path, text), ()))
