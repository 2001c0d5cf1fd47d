"""Reading one mapping that an operator typed, with errors that say where and what would work."""

from __future__ import annotations

import re
from collections.abc import Iterable, Mapping
from typing import Any

from ansible.module_utils.parsing.convert_bool import boolean

from ...module_utils._model.errors import GpuError
from ...module_utils._model.wording import nearest, suggest
from .slips import likely_slip

_LARGEST = 2**31 - 1
_UNITS = {"k": "KiB", "m": "MiB", "g": "GiB", "t": "TiB"}
_SIZE = re.compile(r"(\d{1,12}(?:\.\d{1,2})?) *([kmgt])(?:i?b|i)?")
_GROUPED_DIGITS = re.compile(r"\d{1,3}(?:[,' ]\d{3})+")


class Fields:
    def __init__(self, typed: object, label: str, known: Iterable[str]) -> None:
        if not isinstance(typed, Mapping):
            raise GpuError(f"{label} must be a mapping with a name, not {typed!r}.")
        self._label = label
        self._keys = {str(key).strip().lower() for key in typed}
        self._values = {str(key).strip().lower(): value for key, value in typed.items() if value is not None}
        if len(self._keys) < len(typed):
            raise self.error("has one key in two spellings. Keep one.")
        known = list(known)
        for key, value in typed.items():
            if (word := str(key).strip()).lower() in known:
                continue
            if value is not None:
                raise self.error(f"has the unknown key {word}. {suggest(word, known)}")
            is_misspelt = word.isidentifier() and nearest(word, known)
            advice = None if is_misspelt else likely_slip(typed, key, known)
            raise self.error(f"has the unknown key {word}, with no value. {advice or suggest(word, known)}")

    def error(self, complaint: str) -> GpuError:
        return GpuError(f"{self._label} {complaint}")

    def has(self, key: str) -> bool:
        """Whether the key was typed, with a value or without one."""
        return key in self._keys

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
        if _GROUPED_DIGITS.fullmatch(word := str(value).strip()):
            raise self.error(f"has {key}: {value}. Write it with digits only: {''.join(filter(str.isdecimal, word))}.")
        if not word.isdecimal() or int(value) < least:
            raise self.error(f"has {key}: {value}. Give a whole number from {least} up.")
        if int(value) > most:
            raise self.error(f"has {key}: {value}. Give at most {most}.")
        return int(value)

    def size(self, key: str, unit: str, least: int = 1) -> int | None:
        """A unit is refused, because GB means 1000 MB to some people and 1024 MiB to others."""
        value = self.raw(key)
        word = str(value).strip().lower()
        if value is None or word.isdecimal() or _GROUPED_DIGITS.fullmatch(word):
            return self.number(key, least)
        advice = f"Give a whole number of {unit}, without a unit."
        if size := _SIZE.fullmatch(word):
            units = list(_UNITS.values())
            meant = float(size[1]) * 1024.0 ** (units.index(_UNITS[size[2]]) - units.index(unit))
            if meant.is_integer():
                advice += f" For {size[1]} {_UNITS[size[2]]}, write `{key}: {int(meant)}`."
        raise self.error(f"has {key}: {value}. {advice}")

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
