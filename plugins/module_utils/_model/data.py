"""Values to and from the plain data that passes through Ansible and JSON.

A dataclass that is read back on a host must spell its fields with Optional, which Python 3.9 can evaluate.
"""

from __future__ import annotations

import dataclasses
import enum
from collections.abc import Mapping
from functools import cache
from typing import Any, TypeVar, cast, get_args, get_origin, get_type_hints

from .errors import GpuError

T = TypeVar("T")


def to_data(value: object) -> Any:
    if dataclasses.is_dataclass(value):
        return {field.name: to_data(getattr(value, field.name)) for field in dataclasses.fields(value)}
    if isinstance(value, enum.Enum):
        return value.value
    if isinstance(value, Mapping):
        return {key: to_data(item) for key, item in value.items()}
    if isinstance(value, (list, tuple)):
        return [to_data(item) for item in value]
    return value


def from_data(kind: type[T], data: object) -> T:
    """Unknown keys are passed over, and a field that is missing or null takes its default."""
    try:
        return cast(T, _convert(kind, data))
    except (TypeError, ValueError) as error:
        raise GpuError(f"This is no valid {kind.__name__}: {error}") from error


@cache
def _field_types(kind: type) -> dict[str, Any]:
    return get_type_hints(kind)


def _convert(kind: Any, data: Any) -> Any:
    origin, arguments = get_origin(kind), get_args(kind)
    if kind is Any:
        return data
    if type(None) in arguments:
        return None if data is None else _convert(arguments[0], data)
    if origin is tuple:
        return tuple(_convert(arguments[0], item) for item in _expect((list, tuple), data))
    if origin is dict:
        return {str(key): _convert(arguments[1], item) for key, item in _expect(Mapping, data).items()}
    if isinstance(kind, type) and dataclasses.is_dataclass(kind):
        given = {key: item for key, item in _expect(Mapping, data).items() if item is not None}
        return kind(**{key: _convert(hint, given[key]) for key, hint in _field_types(kind).items() if key in given})
    if issubclass(kind, enum.Enum):
        return kind(data)
    # The call drops the tags that Ansible puts on text and numbers.
    return kind(_expect((int, float) if kind is float else kind, data))


def _expect(kind: Any, data: Any) -> Any:
    if not isinstance(data, kind):
        raise TypeError(f"{data!r:.60} has the wrong type")
    return data
