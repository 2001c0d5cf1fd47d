"""Text for the terminal. Ansible's default callback prints a list of lines best, so these return lists."""

from __future__ import annotations

import shlex
from collections.abc import Iterable, Sequence


def columns(headings: Sequence[str], rows: Iterable[Sequence[str]]) -> list[str]:
    table = [headings, *rows]
    widths = [max(map(len, column)) for column in zip(*table, strict=True)]
    return ["  ".join(map(str.ljust, row, widths)).rstrip() for row in table]


def printable(line: str) -> str:
    """Tenants name their servers, and could put a terminal's escapes there."""
    return "".join(character if character.isprintable() else "?" for character in line)


def command(*words: str) -> str:
    """For bash, with names that may hold anything. It stays on one line, and between its own two backticks."""
    return f"`{' '.join(map(_quoted, words))}`"


def _quoted(word: str) -> str:
    # The page also breaks a long command at its semicolons.
    if word.isprintable() and "`" not in word and ";" not in word:
        return shlex.quote(word)
    characters = map(chr, word.encode(errors="replace"))
    return "$'{}'".format("".join(c if c.isascii() and c.isalnum() else f"\\x{ord(c):02x}" for c in characters))
