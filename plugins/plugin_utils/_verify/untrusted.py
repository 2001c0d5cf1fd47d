"""Reduces the result of a module that ran inside a guest to a small view of plain text."""

from __future__ import annotations

from collections.abc import Mapping
from dataclasses import replace
from typing import Any

from ...module_utils._model.data import from_data, to_data
from ...module_utils._model.errors import GpuError
from ...module_utils._model.guest import MOST_GPUS, Access, GuestView, plain

_LARGEST_NUMBER = 10**9


def tamed_result(result: Mapping[str, Any]) -> dict[str, Any]:
    if result.get("failed"):
        return {"failed": True, "msg": plain(str(result.get("msg", "The module failed.")))}
    try:
        view = replace(from_data(GuestView, result.get("guest")), access=Access.SSH)
    except GpuError:
        view = GuestView(Access.SSH, error="The guest's answer is malformed.")
    if len(view.gpus) > MOST_GPUS:
        view = GuestView(Access.SSH, error=f"The guest claims more than {MOST_GPUS} GPUs.")
    return {"changed": False, "guest": _tamed(to_data(view))}


def _tamed(value: Any) -> Any:
    if isinstance(value, dict):
        return {key: _tamed(item) for key, item in value.items()}
    if isinstance(value, list):
        return [_tamed(item) for item in value]
    if isinstance(value, str):
        return plain(value)
    return value if value and 0 < value < _LARGEST_NUMBER else None
