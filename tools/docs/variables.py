"""docs/reference/variables.md, from the catalogue of variables."""

from __future__ import annotations

import re
from collections.abc import Iterable, Iterator

from ansible_collections.gpufleet.compute.plugins.plugin_utils._variables import values
from ansible_collections.gpufleet.compute.plugins.plugin_utils._variables.catalogue import HOST_LISTS, PUBLIC
from ansible_collections.gpufleet.compute.plugins.plugin_utils._variables.fleet_variables import OF_THE_FLEET
from ansible_collections.gpufleet.compute.plugins.plugin_utils._variables.variable import (
    JOBS,
    CheckedLater,
    Described,
    Variable,
)

from .markdown import as_yaml, bullets, link_to_heading, table, with_generated_part, wrapped

_KINDS = {
    values.acceptances: "a list of mappings",
    values.addresses: "a list of PCI addresses",
    values.batches: "a number, a share such as `25%`, or a list of those",
    values.cloud: "text or a mapping",
    values.config_files: "a list of paths, or a mapping from each service to such a list",
    values.deployer: "the name of a deployer",
    values.fail_on: "`error`, `warning` or `never`",
    values.host_folder: "a whole path on the host",
    values.moves: "a list of `live`, `cold` and `stop`",
    values.names: "a list of names",
    values.path: "a path",
    values.paths: "a list of paths",
    values.program: "a path, or a name in `PATH`",
    values.release: "text",
    values.repairs: "a list of finding ids",
    values.seconds: "a whole number of seconds",
    values.share: "a whole percentage, with its `%` sign",
    values.smi_seconds: "a whole number of seconds",
    values.state: "`present` or `absent`",
    values.switch: "`true` or `false`",
    values.switch_or_auto: "`auto`, `true` or `false`",
    values.task_file: "a path",
    values.text: "text",
}
# `reinstate` is a run of `provision`. The job `plan` belongs to no playbook.
_PLAYBOOKS_OF_JOB = {"provision": ("provision", "reinstate"), "plan": ()}


def renewed(page: str) -> str:
    return with_generated_part(page, "plugins/plugin_utils/_variables", _paragraphs())


def plain_default(variable: Described) -> object:
    """None unless the default is a value that an operator could type."""
    if isinstance(variable, Variable) and not variable.unset and variable.default != "":
        return variable.default
    return None


def _paragraphs() -> Iterator[str]:
    variables = [PUBLIC[name] for name in sorted(PUBLIC) if PUBLIC[name] not in HOST_LISTS]
    yield "## The variables of each playbook"
    yield _index(variables)
    yield "## Variables of the whole fleet"
    yield wrapped(
        "One value of each holds for all hosts. Set it on any host or group, but do not give two hosts "
        "[different values](input.md#variables-of-the-whole-fleet)."
    )
    yield from _entries(each for each in variables if each in OF_THE_FLEET)
    yield "## Variables of each host"
    yield "Each host can have its own value."
    yield from _entries(each for each in variables if each not in OF_THE_FLEET)
    yield "## Lists of hosts, for plays of your own"
    yield wrapped(
        "The playbooks take their hosts from the groups `gpu_compute`, `gpu_controllers` and `gpu_guests`. If your "
        "inventory has other groups, call the roles from a play of your own, and set these in the play's `vars`. Each "
        "is a list of names from the inventory, and belongs to the role whose name it starts with. Those of `gpu_plan` "
        "also serve the other provisioning roles, `gpu_drain`, `gpu_resume`, `gpu_maintain` and `gpu_decommission`."
    )
    yield table(("Variable", "Default", "Meaning"), ((f"`{x.name}`", _default(x), x.meaning) for x in HOST_LISTS))


def _index(variables: list[Described]) -> str:
    common = [each for each in variables if set(JOBS) <= set(each.jobs)]
    rows = [("All but `capture` and `monitor`", common)]
    for playbook in sorted({name for each in variables for name in _playbooks(each)}):
        shown_above = common if playbook in _playbooks_of(JOBS) else []
        rows.append((f"`{playbook}`", [x for x in variables if playbook in _playbooks(x) and x not in shown_above]))
    return table(
        ("Playbook", "Reads"), ((title, ", ".join(link_to_heading(x.name) for x in read)) for title, read in rows)
    )


def _entries(variables: Iterable[Described]) -> Iterator[str]:
    for variable in variables:
        yield f"### `{variable.name}`"
        yield wrapped(re.sub(r"`docs/(\S+\.md)`", r"[docs/\1](../\1)", variable.meaning))
        readers = ", ".join(f"`{name}`" for name in _playbooks(variable))
        facts = {"Type": _kind(variable), "Default": _default(variable), "Read by": readers, "Added in": variable.added}
        yield bullets(f"{title}: {fact}" for title, fact in facts.items() if fact)


def _kind(variable: Described) -> str:
    return variable.kind if isinstance(variable, CheckedLater) else _KINDS[variable.parse]


def _default(variable: Described) -> str:
    default = plain_default(variable)
    return variable.unset or ("not set" if default is None else f"`{as_yaml(default)}`")


def _playbooks(variable: Described) -> list[str]:
    return _playbooks_of(variable.jobs)


def _playbooks_of(jobs: Iterable[str]) -> list[str]:
    return sorted(name for job in jobs for name in _PLAYBOOKS_OF_JOB.get(job, (job,)))
