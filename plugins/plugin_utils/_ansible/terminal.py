"""Plain text on the terminal. A collection cannot choose the user's callback, which would quote it as JSON."""

from __future__ import annotations

from collections.abc import Iterable

from ansible import constants
from ansible.utils.display import Display

from .._text import printable


class Terminal:
    def __init__(self, *, no_log: bool) -> None:
        self.lines: list[str] = []  # all that was shown, for the task's result
        self.is_silent = no_log or "json" in str(constants.DEFAULT_STDOUT_CALLBACK).rpartition(".")[2]

    def show(self, lines: Iterable[str]) -> None:
        new = [printable(line) for line in lines]
        self.lines += new
        if new and not self.is_silent:
            Display().display("\n".join(new))

    def show_line(self, line: str) -> None:
        self.show([line])

    def warn(self, warnings: Iterable[str]) -> None:
        for warning in warnings:
            Display().warning(warning)
