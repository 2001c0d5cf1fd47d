"""Small pieces of the messages that operators read."""

from __future__ import annotations

import difflib
from collections.abc import Iterable, Sequence

_HOSTS_SHOWN = 5


def listing(items: Iterable[object], conjunction: str = "and") -> str:
    *rest, last = [str(item) for item in items] or ["none"]
    return f"{', '.join(rest)} {conjunction} {last}" if rest else last


def some_hosts(hosts: Sequence[str]) -> str:
    if len(hosts) > _HOSTS_SHOWN:
        return listing([*hosts[:_HOSTS_SHOWN], f"{len(hosts) - _HOSTS_SHOWN} more"])
    return listing(hosts)


def counted(count: int, noun: str) -> str:
    return f"{count} {noun}{'s' if count != 1 else ''}"


def escaped(text: str) -> str:
    """Tenants choose names, and could put a line break or a terminal's escapes there."""
    return "".join(character if character.isprintable() else repr(character)[1:-1] for character in text)


def nearest(typed: str, choices: Iterable[str]) -> str | None:
    by_lower = {choice.lower(): choice for choice in choices}
    close = difflib.get_close_matches(typed.lower(), by_lower, n=1)
    return by_lower[close[0]] if close else None


def suggest(typed: str, choices: Iterable[str]) -> str:
    """A sentence with the nearest valid choice, or else with all of them."""
    choices = list(dict.fromkeys(choices))
    best = nearest(typed, choices)
    return f"Did you mean {best}?" if best else f"Use {listing(choices, 'or')}."
