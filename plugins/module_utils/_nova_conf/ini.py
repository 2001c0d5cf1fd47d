"""One file in oslo.config's dialect of INI, edited by whole lines so that every other byte stays."""

from __future__ import annotations

import io
import re
from dataclasses import dataclass, replace
from pathlib import Path

from .._model.errors import GpuError

_ASSIGNMENT = re.compile(r"([^=:]+)[=:](.*)", re.DOTALL)
# An option or a comment that was indented by mistake joins the value above it, and may hold a secret.
_STRAY_TEXT = re.compile(r"[\w.-]+\s*=|(?![0-9a-fA-F]+:[0-9a-fA-F]+[:.])[a-zA-Z_][\w.+-]*\s*:|[#;]")
LARGEST_FILE = 2 * 2**20
MOST_LINES = 50_000
LONGEST_VALUE = 1000  # in lines


class MalformedFile(GpuError):
    """oslo.config cannot parse it either."""

    def __init__(self, path: str, line: int, problem: str) -> None:
        super().__init__(f"Line {line} of {path} {problem}, so the service cannot start. Correct that line.")
        self.place = f"{path}:{line}"


@dataclass(frozen=True)
class Entry:
    file: str
    start: int  # it spans lines[start:end]
    end: int
    section: str
    name: str
    value: str
    stray: int | None = None  # the number of a line that was indented by mistake, from which on it is withheld

    def is_at(self, section: str, name: str) -> bool:
        return self.name == name and _same_section(self.section, section)


def read_text(path: str, largest: int = LARGEST_FILE) -> str:
    try:
        with Path(path).open("rb") as file:
            content = file.read(largest + 1)
    except OSError as error:
        raise GpuError(f"Could not read {path}: {error.strerror}.") from error
    if len(content) > largest:
        raise GpuError(
            f"{path} is larger than {largest >> 20} MiB, which is the limit. Check that it is the right file."
        )
    return content.decode(errors="surrogateescape")


def require_few_lines(path: str, count: int) -> None:
    if count > MOST_LINES:
        raise GpuError(
            f"{path} has more than {MOST_LINES:,} lines, which is the limit. Check that it is the right file."
        )


def require_short_value(path: str, start: int, count: int) -> None:
    if count > LONGEST_VALUE:
        raise GpuError(
            f"The option in line {start} of {path} has more than {LONGEST_VALUE:,} lines. Join some of them."
        )


def to_bytes(text: str) -> bytes:
    return text.encode(errors="surrogateescape")


class Document:
    """Every edit renumbers the lines, so entries that were taken before it are stale below the edit."""

    def __init__(self, path: str, text: str) -> None:
        self.path = path
        self.original = text
        self._newline = "\r\n" if "\r\n" in text else "\n"
        self.reset(text)

    @property
    def text(self) -> str:
        return "".join(self.lines)

    def reset(self, text: str) -> None:
        self.lines = io.StringIO(text, newline="").readlines()
        require_few_lines(self.path, len(self.lines))
        self._parse()

    def find(self, section: str, name: str) -> list[Entry]:
        return self._by_place.get((_section_key(section), name), [])

    def add(self, section: str, name: str, value: str) -> None:
        """Below its namesakes, else at the end of the section's options, else in a new section."""
        namesakes = [entry.end for entry in self.find(section, name)]
        ends = [entry.end for entry in self.entries if _same_section(entry.section, section)]
        ends += [index + 1 for index, header in self._headers.items() if _same_section(header, section)]
        lines = _assignment(name, value)
        if not ends:
            gap = [""] if self.lines and self.lines[-1].strip() else []
            lines = [*gap, f"[{section}]", *lines]
        position = max(namesakes or ends, default=len(self.lines))
        self._splice(position, position, lines)

    def rewrite(self, entry: Entry, value: str | None) -> None:
        """None removes the entry."""
        if entry.stray:
            raise GpuError(
                f"Line {entry.stray} of {self.path} is indented, so it is part of {entry.name}. Unindent it."
            )
        self._splice(entry.start, entry.end, [] if value is None else _assignment(entry.name, value))

    def drop_if_empty(self, section: str) -> None:
        if any(_same_section(entry.section, section) for entry in self.entries):
            return
        for index, header in reversed(self._headers.items()):
            if _same_section(header, section):
                stands_alone = not "".join(self.lines[index - 1 : index] + self.lines[index + 1 : index + 2]).strip()
                self._splice(index - 1 if index and stands_alone else index, index + 1, [])

    def _splice(self, start: int, end: int, lines: list[str]) -> None:
        if lines and start and not self.lines[start - 1].endswith(("\n", "\r")):
            self.lines[start - 1] += self._newline
        self.lines[start:end] = [line + self._newline for line in lines]
        self._parse()

    def _parse(self) -> None:
        self.entries: list[Entry] = []
        self._headers: dict[int, str] = {}
        section = None
        for index, raw in enumerate(self.lines):
            line = to_bytes(raw).decode(errors="replace").rstrip()
            if not line or line.startswith(("#", ";")):
                continue
            if line.startswith((" ", "\t")):
                self._continue(index, line.lstrip())
            elif line.startswith("["):
                if not line.endswith("]") or line == "[]":
                    raise self._error(index, "is no section name in brackets")
                section = self._headers[index] = line[1:-1]
            else:
                self._assign(index, section, line)
        self._by_place: dict[tuple[str, str], list[Entry]] = {}
        for entry in self.entries:
            self._by_place.setdefault((_section_key(entry.section), entry.name), []).append(entry)

    def _assign(self, index: int, section: str | None, line: str) -> None:
        if line.startswith("\ufeff"):
            raise self._error(index, "starts with a byte order mark")
        if not (match := _ASSIGNMENT.fullmatch(line)) or not match[1].strip():
            raise self._error(index, "is not of the form name = value")
        if section is None:
            raise self._error(index, "sets an option before the first section")
        value = match[2].strip()
        if value.startswith(('"', "'")) and value[0] == value[-1]:
            value = value[1:-1]
        self.entries.append(Entry(self.path, index, index + 1, section, match[1].strip(), value))

    def _continue(self, index: int, text: str) -> None:
        if not self.entries or self.entries[-1].end != index:
            raise self._error(index, "is indented, but continues no option")
        entry = self.entries[-1]
        require_short_value(self.path, entry.start + 1, index + 1 - entry.start)
        if entry.stray or _STRAY_TEXT.match(text):
            text, entry = "(withheld)", replace(entry, stray=entry.stray or index + 1)
        self.entries[-1] = replace(entry, end=index + 1, value=f"{entry.value}\n{text}")

    def _error(self, index: int, problem: str) -> GpuError:
        return MalformedFile(self.path, index + 1, problem)


def _assignment(name: str, value: str) -> list[str]:
    first, *rest = value.split("\n")
    return [f"{name} = {first}".rstrip(), *(f"    {line}" for line in rest)]


def _same_section(one: str, other: str) -> bool:
    return _section_key(one) == _section_key(other)


def _section_key(section: str) -> str:
    return section if section == "DEFAULT" else section.lower()
