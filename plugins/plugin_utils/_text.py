"""Text for the terminal. Ansible's default callback prints a list of lines best, so these return lists."""

from __future__ import annotations

from collections.abc import Iterable, Sequence


def columns(headings: Sequence[str], rows: Iterable[Sequence[str]]) -> list[str]:
    table = [headings, *rows]
    widths = [max(map(len, column)) for column in zip(*table, strict=True)]
    return ["  ".join(map(str.ljust, row, widths)).rstrip() for row in table]


def printable(line: str) -> str:
    """Tenants name their servers, and could put a terminal's escapes there."""
    return "".join(character if character.isprintable() else "?" for character in line)
