"""Kolla-Ansible's custom config folder, which Kayobe has too: the files that a service is merged from."""

from __future__ import annotations

from collections.abc import Iterator, Sequence

from ....module_utils._kolla import SUPER_CONDUCTOR
from ....module_utils._model.errors import GpuError
from ....module_utils._model.nova import Service
from ....module_utils._nova_conf.lines import is_gpu_option
from ..block import Shared, is_safe_to_join
from ..change import KAYOBE, DeployerChange, Files, Inputs, Running, Warn
from ..command_line import for_a_shell
from ..record import NOTHING, advance
from . import commands
from .block_lines import KollaBlock
from .jinja_ini import Line, last_section, scan, scan_all

# Kolla passes over a file that it cannot read, without a word.
NEW_FILE_MODE = 0o644
# A file that shows a folder to be above the custom config, and the way from there.
_FOLDERS_ABOVE = {
    "globals.yml": "config",
    "kolla.yml": "kolla/config",
    "environments/kolla/configuration.yml": "environments/kolla/files/overlays",
    "kolla/configuration.yml": "kolla/files/overlays",
    "configuration.yml": "files/overlays",
}


def render(wanted: DeployerChange, inputs: Inputs, warn: Warn) -> Files:
    for marker, subfolder in _FOLDERS_ABOVE.items():
        if inputs.read(marker) is not None:
            raise GpuError(
                f"gpu_nova_deployer_dir must be the custom config folder: {wanted.destination.folder}/{subfolder}"
            )
    files: Files = {}
    for running in wanted.services:
        for program in _programs(running.service):
            # Written as it goes, because the API and the scheduler may share a file.
            files |= dict(_render_program(wanted, running, program, inputs, files, warn))
    if wanted.destination.deployer == KAYOBE:
        for path in (path for path in files if not is_safe_to_join(inputs.read(path) or "")):
            warn(
                f"With the old block in {path}, Kayobe 19 and 20 lose the first line of the same file in a later "
                "environment. This run mends the block. If you have such a file, deploy that service again."
            )
    return files


def argument_lists(changes: Sequence[DeployerChange]) -> list[list[str]]:
    return commands.argument_lists(changes)


def command(wanted: DeployerChange) -> str:
    return for_a_shell(argument_lists([wanted]), wanted.destination)


def first_step(wanted: DeployerChange) -> str | None:
    return None


def gpu_options(path: str, text: str) -> str:
    entries = (line.entry for line in scan_all(path, text))
    return "".join(f"[{entry.section}] {entry.name} = {entry.value}\n" for entry in entries if is_gpu_option(entry))


def _programs(service: Service) -> tuple[str, ...]:
    if service is Service.CONDUCTOR:
        return ("nova-conductor", SUPER_CONDUCTOR)  # with enable_cells, the second builds the requests
    return ("placement-api",) if service is Service.PLACEMENT else (f"nova-{service.value}",)


def _sources(program: str, host: str) -> list[str]:
    project = program.partition("-")[0]
    sources = ["global.conf", f"{project}.conf", f"{project}/{program}.conf", f"{project}/{host}/{project}.conf"]
    return [*sources, f"nova/{host}/{program}.conf"] if program in ("nova-compute", "nova-conductor") else sources


def _render_program(
    wanted: DeployerChange, running: Running, program: str, inputs: Inputs, drafts: Files, warn: Warn
) -> Iterator[tuple[str, str]]:
    """A block goes into the service's own file, and into each later file that would override it."""
    paths = _sources(program, wanted.destination.name)
    home = paths[-1] if running.service is Service.COMPUTE else paths[2]
    sources = {path: Shared.parse(path, drafts.get(path) or inputs.read(path) or "", program) for path in paths}
    name, twice = running.service.value, wanted.destination.deployer == KAYOBE
    previous = sources[home].records.get(name, NOTHING)
    record = advance(previous, wanted, running)
    lines: list[Line] = []
    for index, (path, source) in enumerate(sources.items()):
        lines = [*lines, *scan(path, source.text)]
        block = KollaBlock(path, lines, record, running, wanted.major, twice)
        if path == home or (index > paths.index(home) and block.is_overridden()):
            body, superseded = block.render()
            if twice and (section := last_section(path, source.text)):
                body += f"[{section}]\n"  # a later environment's file may go on in the operator's last section
            yield path, source.compose({name: record}, body, superseded, joined=twice)
        elif source.records:
            yield path, source.text
    KollaBlock(home, lines, record, running, wanted.major, twice).check(previous, warn)
