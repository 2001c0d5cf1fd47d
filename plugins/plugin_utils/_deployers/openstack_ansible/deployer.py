"""OpenStack-Ansible's folder: which file takes a host's variables, and that they will count there."""

from __future__ import annotations

import contextlib
from collections.abc import Mapping, Sequence
from dataclasses import replace
from typing import Any

from ....module_utils._model.errors import GpuError
from ....module_utils._model.nova import NovaChange, Service
from ....module_utils._nova_conf.ini import Entry
from ....module_utils._nova_conf.lines import is_gpu_option
from ..change import DeployerChange, Files, Inputs, Running, Warn
from ..command_line import concerns_nova, concerns_placement, for_a_shell, hosts_of, newest_known_major
from ..record import NOTHING, advance, governed_types
from ..yaml_text import dump, load
from .ansible_vars import INVENTORY, HostVariables, Source
from .mdev_discovery import SWITCH, failure_warning, is_turned_off, types_in_use
from .nova_vars import NOVA_VARIABLES, OVERRIDES, PLACEMENT_OVERRIDES, NovaVariables

# A carried copy of the overrides may hold passwords.
NEW_FILE_MODE = 0o600

# The three share a container and a nova.conf. Of their groups, the last has the highest precedence.
_CONTROL_GROUPS = ("nova_api_os_compute", "nova_conductor", "nova_scheduler")
_COMPUTE = Service.COMPUTE.value
_PLAYBOOK_COLLECTION_SINCE = 30  # 2024.2
_PLAYBOOK_FOLDER = "/opt/openstack-ansible/playbooks"


def render(wanted: DeployerChange, inputs: Inputs, warn: Warn) -> Files:
    host, files = HostVariables(inputs, wanted.destination.name), {}
    by_home: dict[str, list[Running]] = {}
    for running in wanted.services:
        by_home.setdefault(_owner(host, wanted.destination.name, running.service), []).append(running)
    for owner, services in by_home.items():
        home = host.home(owner)
        files[home.path] = _render_home(wanted, services, host, home, warn)
    return files


def argument_lists(changes: Sequence[DeployerChange]) -> list[list[str]]:
    """No tags: with nova-config, the playbook would skip the defaults that the role needs on a compute."""
    projects = ["placement"] if concerns_placement(changes) else []
    if concerns_nova(changes):
        projects.append("nova")
    limit = ",".join(["localhost", *hosts_of(changes)])
    major = newest_known_major(changes)
    return [["openstack-ansible", _playbook(project, major), "--limit", limit] for project in projects]


def command(wanted: DeployerChange) -> str:
    return for_a_shell(argument_lists([wanted]), wanted.destination)


def first_step(wanted: DeployerChange) -> str | None:
    return None


def gpu_options(path: str, text: str) -> str:
    variables = load(path, text)
    shown = {name: variables[name] for name in NOVA_VARIABLES if name in variables and name != OVERRIDES}
    for name in (OVERRIDES, PLACEMENT_OVERRIDES):
        sections = variables.get(name)
        for section, values in sections.items() if isinstance(sections, dict) else ():
            for option, value in values.items() if isinstance(values, dict) else ():
                if is_gpu_option(Entry(path, 0, 0, str(section), str(option), "")):
                    shown.setdefault(name, {}).setdefault(section, {})[option] = value
    return dump(shown)


def _playbook(project: str, major: int | None) -> str:
    if major is None or major >= _PLAYBOOK_COLLECTION_SINCE:
        return f"openstack.osa.{project}"
    return f"{_PLAYBOOK_FOLDER}/os-{project}-install.yml"


def _owner(host: HostVariables, name: str, service: Service) -> str:
    """A controller's variables go to its group, where a new controller gets them too, unless they would lose there."""
    groups = ("placement_api",) if service is Service.PLACEMENT else _CONTROL_GROUPS
    names = {PLACEMENT_OVERRIDES} if service is Service.PLACEMENT else set(NOVA_VARIABLES)
    if "nova_compute" not in host.groups and service is not Service.COMPUTE and set(groups) <= set(host.groups):
        home = host.home(f"group_vars/{groups[-1]}")
        later = host.sources[host.sources.index(home) + 1 :]
        loses = any(names & set(source.variables) or source.shared.records for source in later)
        # The group's block would hide what only some of its hosts inherit.
        if not loses and len({_inherited(peer, home, names) for peer in host.peers(groups[-1])}) == 1:
            return home.owner
    return f"host_vars/{name}"


def _inherited(host: HostVariables, home: Source, names: set[str]) -> tuple[str, ...]:
    return tuple(source.path for source in host.sources[: host.sources.index(home)] if names & set(source.variables))


def _render_home(
    wanted: DeployerChange, services: Sequence[Running], host: HostVariables, home: Source, warn: Warn
) -> str:
    sources = [*host.sources[: host.sources.index(home) + 1], *host.extra]
    typed = {name: value for source in sources for name, value in source.variables.items()}
    origins = {name: source.path for source in sources for name in source.variables}
    records: dict[str, NovaChange] = dict(home.shared.records)
    if wanted.drops_block and governed_types(records.get(_COMPUTE, NOTHING)) and not is_turned_off(typed, wanted.major):
        warn(
            f"The collection's block stays in {home.path}, because the os_nova role would enable every mdev type that "
            "it finds without it. Delete the block when the cards or their vGPU driver have left the host."
        )
        wanted = replace(wanted, drops_block=False)

    def with_records() -> NovaVariables:
        variables = NovaVariables(typed, origins, wanted.major)
        for _, record in sorted(records.items()):
            variables.apply(record)
        return variables

    for running in services:
        previous = records.pop(running.service.value, NOTHING)
        record = advance(previous, wanted, running)
        with_records().check(previous, record, running, warn)
        records[running.service.value] = record
        if running.service is Service.COMPUTE and (warning := failure_warning(record, running, typed, wanted.major)):
            warn(warning)
    variables = with_records()
    if records.get(_COMPUTE, NOTHING) != NOTHING and _needs_no_discovery(services, home, wanted.major):
        variables.values.setdefault(SWITCH, False)
    changed = {name: value for name, value in variables.values.items() if name not in typed or typed[name] != value}
    _refuse_rivals(wanted, host, set(changed))
    text = home.shared.compose(records, dump(changed), home.spans(changed))
    _prove(home, text, changed)
    return text


def _needs_no_discovery(services: Sequence[Running], home: Source, major: int) -> bool:
    """The change of a compute's control services keeps to what its own change decided."""
    for running in services:
        if running.service is Service.COMPUTE:
            return not types_in_use(running, major)
    return load(home.path, home.text).get(SWITCH) is False


def _refuse_rivals(wanted: DeployerChange, host: HostVariables, changed: set[str]) -> None:
    for source in host.extra:
        for name in changed.intersection(source.variables):
            raise GpuError(
                f"{name} must change, but {source.path} sets it for every host and overrides all else. "
                "Move it to group_vars/all, from where its value is carried along."
            )
    owner = f"host_vars/{wanted.destination.name}"
    inherited = changed.difference(*(source.variables for source in host.sources if source.owner == owner))
    for source in host.of_unknown_groups():
        for name in inherited.intersection(source.variables):
            raise GpuError(
                f"{name} must change, but {source.path} sets it for a group that {INVENTORY} does not have. "
                f"Set it in {owner} to the value that this host should start from."
            )


def _prove(home: Source, text: str, changed: Mapping[str, Any]) -> None:
    with contextlib.suppress(GpuError):
        if not changed or (not home.path.endswith(".json") and load(home.path, text) == {**home.variables, **changed}):
            return
    raise GpuError(
        f"Variables cannot be added to {home.path}, which may be encrypted, be JSON or use anchors. "
        f"Move it into a folder {home.owner}/, where they get a file of their own."
    )
