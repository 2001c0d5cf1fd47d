"""Option values as text, and the JSON inside device_spec and alias lines."""

from __future__ import annotations

import json
from collections.abc import Iterable
from typing import Any

from .._model.bounds import load_json


def to_text(value: object) -> str:
    """The text that oslo.config reads back as this value."""
    if isinstance(value, bool):
        return str(value).lower()
    text = ",".join(value) if isinstance(value, tuple) else str(value)
    return text.replace("$", r"\$")  # unlike $$, this also holds after a backslash


def canonical(value: object) -> str:
    """Equal for equal JSON values."""
    return json.dumps(value, sort_keys=True)


def decoded(line: str) -> Any:
    """A line's JSON value, or the line itself if it has none."""
    try:
        return load_json(line)
    except ValueError:
        return line


def items_of(line: str) -> list[Any]:
    """A line holds one object or a list of them."""
    value = decoded(line)
    return value if isinstance(value, list) else [value]


def alias_name(item: object) -> str | None:
    name = item.get("name") if isinstance(item, dict) else None
    return name.strip() if isinstance(name, str) else None


def distinct(items: Iterable[dict[str, Any]]) -> tuple[dict[str, Any], ...]:
    return tuple({canonical(item): item for item in items}.values())
