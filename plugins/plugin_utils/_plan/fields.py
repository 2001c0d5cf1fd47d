"""Reading one mapping that an operator typed, with errors that say where and what would work."""

from __future__ import annotations

from collections.abc import Iterable, Mapping
from typing import Any

from ansible.module_utils.parsing.convert_bool import boolean

from ...module_utils._model.errors import GpuError
from ...module_utils._model.wording import suggest

_LARGEST = 2**31 - 1


class Fields:
    def __init__(self, typed: object, label: str, known: Iterable[str]) -> None:
        if not isinstance(typed, Mapping):
            raise GpuError(f"{label} must be a mapping with a name, not {typed!r}.")
        self._label = label
        self._values = {str(key).strip().lower(): value for key, value in typed.items() if value is not None}
        if len({str(key).strip().lower() for key in typed}) < len(typed):
            raise self.error("has one key in two spellings. Keep one.")
        known = list(known)
        for key in self._values:
            if key not in known:
                raise self.error(f"has the unknown key {key}. {suggest(key, known)}")

    def error(self, complaint: str) -> GpuError:
        return GpuError(f"{self._label} {complaint}")

    def raw(self, key: str) -> Any:
        return self._values.get(key)

    def require(self, *keys: str) -> None:
        for key in keys:
            if not str(self._values.get(key, "")).strip():
                raise self.error(f"needs {key}.")

    def text(self, key: str) -> str | None:
        value = self.raw(key)
        if isinstance(value, (bool, float, list, Mapping)):
            raise self.error(f"has {key}: {value}, which YAML did not read as text. Quote it.")
        return None if value is None else str(value).strip()

    def items(self, key: str) -> list[Any]:
        """A list, one value, or text with commas."""
        value = self._values.get(key, [])
        if isinstance(value, str):
            return [part.strip() for part in value.split(",") if part.strip()]
        return list(value) if isinstance(value, (list, tuple)) else [value]

    def number(self, key: str, least: int = 1, most: int = _LARGEST) -> int | None:
        value = self.raw(key)
        if value is None:
            return None
        if not str(value).strip().isdecimal() or int(value) < least:
            raise self.error(f"has {key}: {value}. Give a whole number from {least} up.")
        if int(value) > most:
            raise self.error(f"has {key}: {value}. Give at most {most}.")
        return int(value)

    def flag(self, key: str) -> bool | None:
        value = self.raw(key)
        try:
            return None if value is None else bool(boolean(value))
        except TypeError:
            raise self.error(f"has {key}: {value}. Use true or false.") from None

    def choice(self, key: str, choices: Iterable[str]) -> str | None:
        value = self.text(key)
        if value is not None and value.lower() not in choices:
            raise self.error(f"has {key}: {value}. {suggest(value, choices)}")
        return None if value is None else value.lower()
