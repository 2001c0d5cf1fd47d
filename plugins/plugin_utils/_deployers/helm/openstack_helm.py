"""OpenStack-Helm: a values file for each chart, which Helm reads after the operator's."""

from __future__ import annotations

import re
import shlex
from pathlib import Path

from ....module_utils._model.errors import GpuError
from ..change import DeployerChange, Files, Inputs, Warn
from ..command_line import for_a_shell
from .export import export_of
from .rendering import Layout, charts_of, render_charts, shown_options
from .values import Values, load

# The operator's entries for hosts are carried along, and may hold passwords.
NEW_FILE_MODE = 0o600


def render(wanted: DeployerChange, inputs: Inputs, warn: Warn) -> Files:
    layout = Layout(their_values=_their_values, own_file=_own_file, own_content=lambda _, content: content)
    return render_charts(layout, wanted, inputs, warn)


def command(wanted: DeployerChange) -> str:
    """It names a chart in the folder, because one from a repository would also upgrade OpenStack."""
    folder, commands = Path(wanted.destination.folder), []
    for chart in charts_of(wanted):
        files = (word for name in (their_file(chart), _own_file(chart)) for word in ("--values", str(folder / name)))
        upgrade = ["helm", "upgrade", chart, str(folder / "charts" / chart), *files]
        commands.append(for_a_shell([upgrade], wanted.destination))
        if any(export_of(chart) in running.files for running in wanted.services):
            export = for_a_shell([["helm", "get", "values", chart, "--output", "yaml"]], wanted.destination)
            commands.append(f"{export} > {shlex.quote(str(folder / export_of(chart)))}")
    return " && ".join(commands)


def first_step(wanted: DeployerChange) -> str | None:
    return None


def gpu_options(path: str, text: str) -> str:
    return shown_options(load(path, text))


def their_file(chart: str) -> str:
    return f"{chart}.yaml"


def _own_file(chart: str) -> str:
    return f"gpufleet-{chart}.yaml"


def _their_values(inputs: Inputs, chart: str) -> Values:
    path = their_file(chart)
    text = inputs.read(path) or ""
    content = load(path, text)
    # Helm prints "null" for a release without values.
    is_empty_on_purpose = re.search(r"(?m)^(null|\{\})\s*$", text)
    if not (content or is_empty_on_purpose) or "sops" in content:
        raise GpuError(
            f"Your own values must be kept, and gpu_nova_deployer_dir has no {path} that shows them unencrypted. "
            f"Export them: helm get values {chart} --namespace openstack --output yaml > {path}"
        )
    return Values(content, path)
