"""The options in a role's argument_specs.yml. The file says which variables it lists, and the catalogue the rest."""

from __future__ import annotations

import re

import yaml

from ansible_collections.gpufleet.compute.plugins.plugin_utils._variables.catalogue import HOST_LISTS, PUBLIC

from .markdown import as_yaml, wrapped
from .variables import plain_default

_HEAD = "    options:  # `make docs` writes what stands under each name\n"
_OPTIONS = re.compile(r"^    options:.*\n(?:      .*\n)+", re.MULTILINE)


def renewed(spec: str) -> str:
    return _OPTIONS.sub(lambda old: _HEAD + "".join(map(_option, yaml.safe_load(old[0])["options"])), spec)


def _option(name: str) -> str:
    variable = PUBLIC[name]
    text = variable.meaning + (f" Default: {variable.unset}." if variable.unset else "")
    # The type is raw, because the collection's own check gives better messages than Ansible's.
    kind = ["type: list", "elements: str"] if variable in HOST_LISTS else ["type: raw"]
    default = plain_default(variable)
    lines = [
        "description: >-",
        *wrapped(re.sub(r"`(.*?)`", r"C(\1)", text), first_indent=" " * 10, indent=" " * 10).splitlines(),
        *kind,
        *([] if default is None else [f"default: {as_yaml(default)}"]),
        *([f"version_added: {variable.added}"] if variable.added else []),
    ]
    return f"      {name}:\n" + "".join(f"{line}\n" if line[0] == " " else f"        {line}\n" for line in lines)
