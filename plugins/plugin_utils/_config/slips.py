"""The slips that YAML does not notice. Between braces, it takes an entry without `: ` for a key that has no value."""

from __future__ import annotations

import re
from collections.abc import Collection, Mapping
from typing import Any

_DIGITS_IN_A_GROUP = 3
_KEY_AND_VALUE = re.compile(r"(\w+) *[:= ] *(.+)")
_SPEC_AND_VALUE = re.compile(r"([\w-]+:[\w.]+|group_policy) *[:= ] *(.+)")


def likely_slip(typed: Mapping[Any, object], key: object, known: Collection[str]) -> str | None:
    """A sentence on how this unknown key came to have no value, where that can be told."""
    joined = _KEY_AND_VALUE.fullmatch(str(key).strip())
    if joined and joined[1].lower() in known:
        return needs_space(joined[1], joined[2])
    return cut_by_comma(typed, key)


def needs_space(key: str, value: str) -> str:
    quoted = f'"{value}"' if ":" in value else value
    return f"A key needs a colon and a space after it. Write `{key}: {quoted}`."


def cut_by_comma(typed: Mapping[Any, object], key: object) -> str | None:
    """For a key that may be the rest of the value before it."""
    keys = list(typed)
    before = next((each for each in reversed(keys[: keys.index(key)]) if typed[each] is not None), None)
    if before is None or isinstance(typed[before], (list, Mapping)):
        return None
    start, rest = typed[before], str(key)
    if str(start).isdecimal() and rest.isdecimal():
        # YAML reads 024 as the octal number 20, so only a rest of three digits is surely what was typed.
        example = f": `{before}: {start}{rest}`" if len(rest) == _DIGITS_IN_A_GROUP else ", or quote a list"
        return f"A comma ends a value, so {before} is only {start}. Write the number without the comma{example}."
    return f'A comma ends a value. If this belongs to {before}, use quotes: `{before}: "{start},{rest}"`.'


def extra_spec_slip(typed: Mapping[Any, object], key: object) -> str:
    """The name of an extra spec has a colon of its own, as in hw:cpu_policy."""
    joined = _SPEC_AND_VALUE.fullmatch(str(key).strip())
    if joined:
        return needs_space(joined[1], joined[2])
    is_name = re.fullmatch(r"\w+:[A-Za-z].*", str(key))
    return (None if is_name else cut_by_comma(typed, key)) or "Give text, a number or a boolean."
