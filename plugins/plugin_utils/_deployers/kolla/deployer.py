"""Kolla-Ansible's custom config folder, which Kayobe has too: the files that a service is merged from."""

from __future__ import annotations

from collections.abc import Iterator, Sequence
from pathlib import Path

from ....module_utils._model.errors import GpuError
from ....module_utils._model.nova import Service
from ....module_utils._nova_conf.lines import is_gpu_option
from ..block import Shared
from ..change import KAYOBE, DeployerChange, Files, Inputs, Running, Warn
from ..command_line import concerns_placement, for_a_shell, hosts_of
from ..record import NOTHING, advance
from .block_lines import KollaBlock
from .jinja_ini import Line, scan, scan_all

# Kolla passes over a file that it cannot read, without a word.
NEW_FILE_MODE = 0o644


def render(wanted: DeployerChange, inputs: Inputs, warn: Warn) -> Files:
    for marker, subfolder in (("globals.yml", "config"), ("kolla.yml", "kolla/config")):
        if inputs.read(marker) is not None:
            raise GpuError(
                f"gpu_nova_deployer_dir must be the custom config folder: {wanted.destination.folder}/{subfolder}"
            )
    files: Files = {}
    for running in wanted.services:
        for program in _programs(running.service):
            # Written as it goes, because the API and the scheduler may share a file.
            files |= dict(_render_program(wanted, running, program, inputs, files, warn))
    return files


def argument_lists(changes: Sequence[DeployerChange]) -> list[list[str]]:
    destination, limit = changes[0].destination, ",".join(hosts_of(changes))
    tags = "nova,placement" if concerns_placement(changes) else "nova"
    if destination.deployer == KAYOBE:
        return [["kayobe", "overcloud", "service", "deploy", "-kt", tags, "-kl", limit]]
    words = ["kolla-ansible", "reconfigure", "-t", tags, "--limit", limit]
    if (folder := Path(destination.folder)).name == "config" and folder.parent != Path("/etc/kolla"):
        words += ["--configdir", str(folder.parent)]
    return [words]


def command(wanted: DeployerChange) -> str:
    return for_a_shell(argument_lists([wanted]), wanted.destination)


def first_step(wanted: DeployerChange) -> str | None:
    return None


def gpu_options(path: str, text: str) -> str:
    entries = (line.entry for line in scan_all(path, text))
    return "".join(f"[{entry.section}] {entry.name} = {entry.value}\n" for entry in entries if is_gpu_option(entry))


def _programs(service: Service) -> tuple[str, ...]:
    if service is Service.CONDUCTOR:
        return ("nova-conductor", "nova-super-conductor")  # with enable_cells, the second builds the requests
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
            yield path, source.compose({name: record}, *block.render())
        elif source.records:
            yield path, source.text
    KollaBlock(home, lines, record, running, wanted.major, twice).check(previous, warn)
