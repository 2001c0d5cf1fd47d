"""Helm values: read and written so that each of the operator's scalars keeps its spelling, and merged as Helm does."""

from __future__ import annotations

from collections.abc import Mapping
from dataclasses import dataclass
from typing import Any

from ....module_utils._model.errors import GpuError
from .. import yaml_text

NOVA = "nova"
PLACEMENT = "placement"

Keys = tuple[str, ...]


class _Scalar(str):
    """Helm and PyYAML disagree about what 0000:41:00.0, y and 1e3 are. So each is written back as it was typed."""

    __slots__ = ("style", "tag")
    style: str | None
    tag: str


class _Loader(yaml_text.Loader):
    pass


class _Dumper(yaml_text.Dumper):
    pass


def _construct_scalar(loader: _Loader, node: Any) -> _Scalar:
    scalar = _Scalar(loader.construct_scalar(node))
    scalar.tag, scalar.style = node.tag, node.style
    return scalar


for _kind in ("str", "int", "float", "bool", "timestamp", "binary"):
    _Loader.add_constructor(f"tag:yaml.org,2002:{_kind}", _construct_scalar)
_Dumper.add_representer(_Scalar, lambda dumper, text: dumper.represent_scalar(text.tag, str(text), text.style))


@dataclass(frozen=True)
class Values:
    """What the operator gives one chart."""

    content: Mapping[str, Any]
    origin: str  # the file or the variable, for messages
    has_jinja: bool = False  # whether Ansible reads them before Helm does

    def mapping_at(self, keys: Keys) -> Mapping[str, Any]:
        found = self.content
        for depth, key in enumerate(keys, start=1):
            found = self.as_mapping(found.get(key), keys[:depth])
        return found

    def as_mapping(self, value: object, keys: Keys) -> Mapping[str, Any]:
        if value is not None and not isinstance(value, dict):
            raise self.unreadable(keys, "a plain mapping")
        return value or {}

    def unreadable(self, keys: Keys, shape: str) -> GpuError:
        jinja = ", without Jinja or !vault" if self.has_jinja else ""
        return GpuError(f"The pools need to read {'.'.join(keys)} in {self.origin}. Write it as {shape}{jinja}.")


def load(path: str, text: str) -> dict[str, Any]:
    return yaml_text.load(path, text, _Loader)


def dump(values: Mapping[str, object]) -> str:
    return yaml_text.dump(values, _Dumper)


def overlaid(base: Mapping[str, Any], overlay: Mapping[str, Any]) -> dict[str, Any]:
    """Mappings are merged, and all else is replaced, lists too."""
    merged = dict(base)
    for key, value in overlay.items():
        both_are_mappings = isinstance(value, dict) and isinstance(merged.get(key), dict)
        merged[key] = overlaid(merged[key], value) if both_are_mappings else value
    return merged
