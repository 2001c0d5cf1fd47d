"""Kolla-Ansible's custom config folder, which Kayobe has too: the files that a service is merged from."""

from __future__ import annotations

import shlex
from collections.abc import Iterator
from pathlib import Path

from ...module_utils._model.errors import GpuError
from ...module_utils._model.nova import Service
from ...module_utils._nova_conf.lines import is_gpu_option
from .block import Shared
from .change import KAYOBE, DeployerChange, Files, Inputs, Running, Warn
from .jinja_ini import Line, scan, scan_all
from .kolla_block import KollaBlock
from .record import NOTHING, advance

# Kolla passes over a file that it cannot read, without a word.
NEW_FILE_MODE = 0o644


def render(order: DeployerChange, inputs: Inputs, warn: Warn) -> Files:
    for marker, subfolder in (("globals.yml", "config"), ("kolla.yml", "kolla/config")):
        if inputs.read(marker) is not None:
            raise GpuError(
                f"gpu_nova_deployer_dir must be the custom config folder: {order.destination.folder}/{subfolder}"
            )
    files: Files = {}
    for running in order.services:
        for program in _programs(running.service):
            # Written as it goes, because the API and the scheduler may share a file.
            files |= dict(_render_program(order, running, program, inputs, files, warn))
    return files


def command(order: DeployerChange) -> str:
    destination, services = order.destination, {running.service for running in order.services}
    placement = Service.PLACEMENT in services and order.change.placement_limits
    tags = "nova,placement" if placement else "nova"
    if destination.deployer == KAYOBE:
        words = ["kayobe", "overcloud", "service", "deploy", "-kt", tags, "-kl", destination.name]
    else:
        words = ["kolla-ansible", "reconfigure", "-t", tags, "--limit", destination.name]
        if (folder := Path(destination.folder)).name == "config" and folder.parent != Path("/etc/kolla"):
            words += ["--configdir", str(folder.parent)]
    return f"{shlex.join(words)} {destination.arguments}".strip()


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
    order: DeployerChange, running: Running, program: str, inputs: Inputs, drafts: Files, warn: Warn
) -> Iterator[tuple[str, str]]:
    """A block goes into the service's own file, and into each later file that would override it."""
    paths = _sources(program, order.destination.name)
    home = paths[-1] if running.service is Service.COMPUTE else paths[2]
    sources = {path: Shared.parse(path, drafts.get(path) or inputs.read(path) or "", program) for path in paths}
    name, twice = running.service.value, order.destination.deployer == KAYOBE
    previous = sources[home].records.get(name, NOTHING)
    record = advance(previous, order, running)
    lines: list[Line] = []
    for index, (path, source) in enumerate(sources.items()):
        lines = [*lines, *scan(path, source.text)]
        block = KollaBlock(path, lines, record, running, order.major, twice)
        if path == home or (index > paths.index(home) and block.is_overridden()):
            yield path, source.compose({name: record}, *block.render())
        elif source.records:
            yield path, source.text
    KollaBlock(home, lines, record, running, order.major, twice).check(previous, warn)
