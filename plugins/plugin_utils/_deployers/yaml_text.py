"""YAML as the deployers' files have it, read without running or decrypting anything."""

from __future__ import annotations

import re
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass
from typing import Any

import yaml

from ...module_utils._model.bounds import check_bounds
from ...module_utils._model.errors import GpuError
from ...module_utils._nova_conf.ini import require_few_lines

_TEXT = "tag:yaml.org,2002:str"


@dataclass(frozen=True)
class Tagged:
    """A value such as !vault or !unsafe, which is carried unread."""

    tag: str
    text: str


class Loader(yaml.SafeLoader):
    pass


class Dumper(yaml.SafeDumper):
    def ignore_aliases(self, data: object) -> bool:
        return True  # an anchor could clash with one of the operator's


def _construct_vault(loader: Loader, node: Any) -> Tagged:
    return Tagged(node.tag, loader.construct_scalar(node))


def _construct_unsafe(loader: Loader, node: yaml.Node) -> object:
    if isinstance(node, yaml.MappingNode):
        return _tag_jinja(loader.construct_mapping(node, deep=True))
    if isinstance(node, yaml.SequenceNode):
        return _tag_jinja(loader.construct_sequence(node, deep=True))
    return _tag_jinja(node.value)


def _tag_jinja(value: object) -> object:
    """!unsafe matters only to strings that look like Jinja. With the tag on those, the rest can be read and edited."""
    if isinstance(value, dict):
        return {_tag_jinja(key): _tag_jinja(item) for key, item in value.items()}
    if isinstance(value, list):
        return list(map(_tag_jinja, value))
    return Tagged("!unsafe", value) if isinstance(value, str) and re.search(r"\{[{%#]", value) else value


Loader.add_constructor("!unsafe", _construct_unsafe)
Loader.add_constructor("!vault", _construct_vault)
Dumper.add_representer(str, lambda dumper, text: dumper.represent_scalar(_TEXT, text, "|" if "\n" in text else None))
Dumper.add_representer(Tagged, lambda dumper, value: dumper.represent_scalar(value.tag, value.text, "|"))


def _inner_nodes(node: yaml.Node) -> Iterable[yaml.Node]:
    if isinstance(node, yaml.MappingNode):
        return [each for pair in node.value for each in pair]
    return node.value if isinstance(node, yaml.SequenceNode) else ()


def load(path: str, text: str, loader: type[Loader] = Loader) -> dict[str, Any]:
    """An encrypted file is a string to YAML, and so counts as empty."""
    require_few_lines(path, text.count("\n"))
    try:
        node = yaml.compose(text, loader)
        try:
            check_bounds(node, _inner_nodes)  # before anchors and merges multiply what they repeat
        except ValueError as error:
            raise GpuError(f"{path} {error}, which is the limit.") from None
        variables = node and loader("").construct_document(node)
    except GpuError:
        raise
    except Exception as error:  # PyYAML lets many kinds through, and their text quotes the file, which holds passwords
        mark = getattr(error, "problem_mark", None)
        raise GpuError(f"{path} is not valid YAML{f' at line {mark.line + 1}' if mark else ''}.") from None
    return variables if isinstance(variables, dict) else {}


def value_at(value: Any, keys: Iterable[str]) -> Any:
    for key in keys:
        value = value.get(key) if isinstance(value, dict) else None
    return value


def text_at(path: str, value: object, keys: Sequence[str]) -> str:
    if not isinstance(text := value_at(value, keys) or "", str):
        raise GpuError(f"{'.'.join(keys)} in {path} is no text. Export or restore that file.")
    return text


def dump(variables: Mapping[str, object], dumper: type[Dumper] = Dumper) -> str:
    return yaml.dump(dict(variables), Dumper=dumper, sort_keys=False, width=1000) if variables else ""
