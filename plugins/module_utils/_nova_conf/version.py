"""Nova's version on this host, found without importing Nova where possible."""

from __future__ import annotations

import re
from collections.abc import Iterator, Sequence
from pathlib import Path

from .._model.errors import GpuError
from .._model.nova import OPENSTACK_HELM, SUNBEAM, Service
from .._model.release import NEWEST, parse_release
from .._system import Runner, find_tool
from .discovery import Installed
from .pods import VIRTUAL_ENVIRONMENT

_VERSION = re.compile(r"(?m)^(?:\d+:)?(\d{1,2}(?:\.\d+){1,2})(?!\d)")
_METADATA = "lib*/python*/*-packages/nova-[0-9]*-info"


def major_of(version: str | None) -> int:
    return (parse_release(version) if version else NEWEST).major


def detect_version(run: Runner, services: Sequence[Installed]) -> str | None:
    nova = [installed for installed in services if installed.service is not Service.PLACEMENT]
    versions = (_VERSION.search(text) for installed in nova for text in _claims(run, installed))
    return next((match[1] for match in versions if match), None)


def _claims(run: Runner, installed: Installed) -> Iterator[str]:
    """Cheapest first. A program that a process names is never run: the service's user chooses that name."""
    if installed.deployer in ("kolla", "edpm"):
        if installed.container and installed.container.running:
            yield _output(run, *installed.container.command("nova-manage", "--version"))
        return
    root = installed.launch.root
    if root or installed.deployer == SUNBEAM:  # what the host has installed says nothing about a container or a snap
        homes = [Path(root + program).parent.parent for program in installed.launch.argv[:2] if program.startswith("/")]
        if installed.deployer == OPENSTACK_HELM:  # uWSGI's title names no program
            homes.append(Path(root + VIRTUAL_ENVIRONMENT))
        yield from (found.name.removeprefix("nova-") for home in homes for found in home.glob(_METADATA))
        return
    programs = [*installed.launch.argv[:2], find_tool("nova-manage") or ""]
    homes = [Path(program).parent.parent for program in programs if program.startswith("/")]
    if installed.deployer == "openstack_ansible":  # its uWSGI has a virtual environment of its own
        homes += sorted(Path("/openstack/venvs").glob("nova-*"), key=lambda venv: -venv.stat().st_mtime)
    yield from (found.name.removeprefix("nova-") for home in homes for found in home.glob(_METADATA))
    yield _output(run, "dpkg-query", "--show", "--showformat=${Version}", "nova-common")
    yield _output(run, "rpm", "--query", "--queryformat=%{VERSION}", "openstack-nova-common")
    yield _output(run, "nova-manage", "--version")


def _output(run: Runner, tool: str, *arguments: str) -> str:
    if not (path := find_tool(tool)):
        return ""
    try:
        result = run([path, *arguments])
    except GpuError:  # a hung container engine leaves the version unknown, and the files still readable
        return ""
    return "" if result.code else f"{result.stdout}\n{result.stderr}"
