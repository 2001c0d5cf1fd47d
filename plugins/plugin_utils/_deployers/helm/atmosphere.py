"""Atmosphere: a variable for each chart in its inventory, which the operator combines with their own values."""

from __future__ import annotations

import re
from pathlib import Path
from typing import Any

from ....module_utils._model.errors import GpuError
from ..change import DeployerChange, Files, Inputs, Warn
from ..command_line import for_a_shell
from .rendering import Layout, charts_of, render_charts, shown_options
from .values import Values, load

# The operator's entries for hosts are carried along, and may hold passwords.
NEW_FILE_MODE = 0o600

_FOLDER = "group_vars/all"
_VARIABLE_FILE = re.compile(r"/[^./~]+$|\.(ya?ml|json)$")


def render(wanted: DeployerChange, inputs: Inputs, warn: Warn) -> Files:
    layout = Layout(
        their_values=_their_values,
        own_file=lambda chart: f"{_FOLDER}/gpufleet-{chart}.yml",
        own_content=lambda chart, content: {_own_variable(chart): content},
    )
    return render_charts(layout, wanted, inputs, warn)


def command(wanted: DeployerChange) -> str:
    inventory = str(Path(wanted.destination.folder, "hosts.ini"))
    words = ["ansible-playbook", "-i", inventory, "vexxhost.atmosphere.openstack", "--tags"]
    return for_a_shell([[*words, ",".join(charts_of(wanted))]], wanted.destination)


def first_step(wanted: DeployerChange) -> str | None:
    return None


def gpu_options(path: str, text: str) -> str:
    return "".join(shown_options(content) for content in load(path, text).values() if isinstance(content, dict))


def _own_variable(chart: str) -> str:
    return f"gpufleet_{chart}_helm_values"


def _their_values(inputs: Inputs, chart: str) -> Values:
    """Ansible does not merge variables. A copy of the operator's would hide their later edits, so they name ours."""
    variable, ours = f"{chart}_helm_values", _own_variable(chart)
    _, expression = _definition(inputs, variable)
    combination = re.fullmatch(
        rf"\{{\{{(\w+)\|(?:ansible\.builtin\.)?combine\({ours}(?:\|d(?:efault)?\(\{{\}}\))?,recursive=[Tt]rue\)\}}\}}",
        re.sub(r"\s", "", expression) if isinstance(expression, str) else "",
    )
    if not combination:
        raise GpuError(
            f"Atmosphere would not read the pools' values. In a file in {_FOLDER} of gpu_nova_deployer_dir, rename "
            f"your {variable} to site_{variable}, or set that to {{}} if you have none. Then add this line:\n"
            f'{variable}: "{{{{ site_{variable} | combine({ours} | default({{}}), recursive=true) }}}}"'
        )
    path, content = _definition(inputs, combination[1])
    if not isinstance(content, dict):
        raise GpuError(f"{combination[1]} must be a plain mapping, in a file in {_FOLDER} that is not encrypted.")
    return Values(content, f"{combination[1]} of {path}", has_jinja=True)


def _definition(inputs: Inputs, variable: str) -> tuple[str, Any]:
    """Its file and its value. Of two definitions, it is not known which one Atmosphere's first controller gets."""
    found = {}
    for path in filter(_VARIABLE_FILE.search, inputs.glob("*_vars/**/[!.]*")):
        text = inputs.read(path) or ""
        if re.search(rf"\b{variable}[\"']?\s*:", text) and variable in (variables := load(path, text)):
            if "sops" in variables:
                raise GpuError(f"{variable} is encrypted in {path}. Move it to a plain file, and refer to its secrets.")
            found[path] = variables[variable]
    if len(found) > 1 or not all(path.startswith(f"{_FOLDER}/") for path in found):
        raise GpuError(f"{variable} is set in {' and '.join(found)}. Set it once, in a file in the folder {_FOLDER}.")
    return next(iter(found.items()), ("", None))
