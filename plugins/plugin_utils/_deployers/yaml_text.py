"""YAML as the deployers' files have it, read without running or decrypting anything."""

from __future__ import annotations

from collections.abc import Mapping
from dataclasses import dataclass
from typing import Any

import yaml

from ...module_utils._model.errors import GpuError

_TEXT = "tag:yaml.org,2002:str"


@dataclass(frozen=True)
class Tagged:
    """A value such as !vault or !unsafe, which is carried unread."""

    tag: str
    text: str


class _Loader(yaml.SafeLoader):
    pass


class _Dumper(yaml.SafeDumper):
    def ignore_aliases(self, data: object) -> bool:
        return True  # an anchor could clash with one of the operator's


for _tag in ("!vault", "!unsafe"):
    _Loader.add_constructor(_tag, lambda _, node: Tagged(node.tag, node.value))
_Dumper.add_representer(str, lambda dumper, text: dumper.represent_scalar(_TEXT, text, "|" if "\n" in text else None))
_Dumper.add_representer(Tagged, lambda dumper, value: dumper.represent_scalar(value.tag, value.text, "|"))


def load(path: str, text: str) -> dict[str, Any]:
    """An encrypted file is a string to YAML, and so counts as empty."""
    try:
        variables = yaml.load(text, _Loader)
    except yaml.YAMLError as error:  # its text quotes the file, which holds passwords
        mark = getattr(error, "problem_mark", None)
        raise GpuError(f"{path} is not valid YAML{f' at line {mark.line + 1}' if mark else ''}.") from None
    return variables if isinstance(variables, dict) else {}


def dump(variables: Mapping[str, object]) -> str:
    return yaml.dump(dict(variables), Dumper=_Dumper, sort_keys=False, width=1000) if variables else ""
