"""Limits on nested data, which Python's own parsers and printers meet with a RecursionError or not at all."""

from __future__ import annotations

import json
from collections.abc import Iterable, Iterator, Mapping
from typing import Any, Callable

DEEPEST = 50
MOST_VALUES = 1_000_000


def contents(value: object) -> Iterable[object]:
    if isinstance(value, Mapping):
        return (*value, *value.values())
    return value if isinstance(value, (list, tuple)) else ()


def walk(value: object, inner: Callable[[Any], Iterable[object]] = contents, deepest: int = DEEPEST) -> Iterator[Any]:
    """Every value in it, or a ValueError. What YAML's anchors repeat counts each time."""
    level, count = [value], 1
    for _ in range(deepest):
        yield from level
        below: list[object] = []
        for each in level:
            below += inner(each)
            if count + len(below) > MOST_VALUES:
                raise ValueError(f"holds more than {MOST_VALUES:,} values")
        if not below:
            return
        level, count = below, count + len(below)
    raise ValueError(f"is nested more than {deepest} deep")


def check_bounds(value: object, inner: Callable[[Any], Iterable[object]] = contents, deepest: int = DEEPEST) -> None:
    for _ in walk(value, inner, deepest):
        pass


def load_json(text: str | bytes) -> Any:
    """Its only failure is a ValueError."""
    try:
        value = json.loads(text)
    except RecursionError:
        raise ValueError(f"is nested more than {DEEPEST} deep") from None
    check_bounds(value)
    return value
