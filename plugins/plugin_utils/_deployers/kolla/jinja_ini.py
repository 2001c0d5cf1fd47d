"""The options in an INI file that is also a Jinja template. Nothing is rendered: a line is carried as it is typed."""

from __future__ import annotations

import re
from collections.abc import Iterator
from dataclasses import dataclass, replace
from functools import cached_property
from typing import cast

from ....module_utils._model.errors import GpuError
from ....module_utils._model.nova import Service
from ....module_utils._nova_conf import options
from ....module_utils._nova_conf.ini import Document, Entry, require_few_lines, require_short_value
from ....module_utils._nova_conf.reader import Reader
from ..block import Span, without_blocks

_TAG = re.compile(r"\{#.*?#\}|\{%.*?%\}|\{\{.*?\}\}", re.DOTALL)
_TAG_ENDS = {"{#": "#}", "{%": "%}", "{{": "}}"}
_TEXT = re.compile(r"\n|[^{\n]+|\{")
_STATEMENT = re.compile(r"\{%[-+]?\s*(\w.*?)[-+]?%\}", re.DOTALL)
_MOST_STATEMENTS = 2000
_ONE_BREAK = re.compile(r"[^\n]*+\n[^\n]*+")
_JINJA = re.compile(r"\{[{%#]")
_OPENERS = ("if", "for", "with", "filter", "macro", "call", "block")
_ANY_TEXT = options.Option((), str, ())


@dataclass(frozen=True)
class Tag:
    body: str
    raw: bool  # inside {% raw %}, which is how a Kayobe file addresses Kolla's pass

    @property
    def keyword(self) -> str:
        return re.split(r"\W", self.body, maxsplit=1)[0]

    @property
    def opens(self) -> bool:
        return self.keyword in _OPENERS or (self.keyword == "set" and "=" not in self.body)

    @property
    def names(self) -> set[str]:
        """The variables that it defines for the rest of the file."""
        if self.keyword in ("set", "macro"):
            return set(re.findall(r"\w+", re.split(r"[=(]", self.body)[0])[1:])
        return (
            set(re.findall(r"\w+", self.body.rpartition("import")[2])) if self.keyword in ("import", "from") else set()
        )

    def __str__(self) -> str:
        return _wrapped(f"{{% {self.body} %}}", self.raw, self.raw)


Frames = tuple[tuple[Tag, ...], ...]  # each open statement, with the branches that have been passed


@dataclass(frozen=True)
class Line:
    file: str
    number: int
    span: Span
    section: str
    name: str
    text: str  # the value as typed
    frames: Frames
    raw: tuple[bool, bool]  # at its start and at its end
    definitions: tuple[tuple[Tag, Frames], ...]  # those above it
    tangled: bool  # a statement starts inside it and ends outside, or the reverse

    @property
    def place(self) -> str:
        return f"line {self.number} of {self.file}"

    @property
    def value(self) -> str | None:
        """None where only Jinja, or Nova with all its files, can tell."""
        if _JINJA.search(self.text):
            return None
        value: str | None = Reader(Service.COMPUTE, [], options.NEWEST).parsed(_ANY_TEXT, self.entry)
        return value

    @cached_property
    def entry(self) -> Entry:
        """As oslo.config would see it, with the text of an option that was indented by mistake withheld."""
        text = re.sub(r"(?<!\s)\s*\n(?![ \t]*+\S)|\n(?![ \t])", " ", self.text.replace("\r", ""))
        return Document(self.file, f"[{self.section}]\n{self.name} = {text}\n").entries[0]

    def sets(self, option: options.Option) -> bool:
        return option.is_set_by(self.entry)

    def carried(self, name: str, text: str) -> str:
        """This line for another file, under the same conditions and with the variables that it uses."""
        line = _enclosed(_wrapped(f"{name} = {text}".rstrip(), *self.raw), self.frames)
        used = _words_in_tags(line)
        for tag, frames in reversed(self.definitions):
            if tag.names & used:
                if tag.opens:
                    raise GpuError(f"{self.place} must be copied, but uses a macro or a block. Write it without.")
                definition = _enclosed(str(tag), frames)
                line, used = definition + line, used | _words_in_tags(definition)
        if self.tangled:
            raise GpuError(f"{self.place} must be copied, but Jinja statements cut across it. Give them own lines.")
        return line


def scan(path: str, text: str) -> list[Line]:
    """The operator's options. The collection's blocks are passed over."""
    return scan_all(path, without_blocks(text))


def scan_all(path: str, text: str) -> list[Line]:
    return _scanned(path, text).lines


def last_section(path: str, text: str) -> str | None:
    """The section that the operator's text ends in, unless it has none or Jinja decides."""
    return _scanned(path, without_blocks(text)).certain_section


def _scanned(path: str, text: str) -> _Scanner:
    require_few_lines(path, text.count("\n"))
    scanner = _Scanner(path, text)
    tokens: list[re.Match[str]] = []
    for token in _tokens(text + "\n"):
        if token[0] == "\n":
            scanner.take(tokens)
            tokens = []
        else:
            tokens.append(token)
    return scanner


def _tokens(text: str) -> Iterator[re.Match[str]]:
    """The start of a tag that never ends is text. Searching for its end each time would take hours."""
    last_ends, position = {start: text.rfind(end) for start, end in _TAG_ENDS.items()}, 0
    while position < len(text):
        is_tag = last_ends.get(text[position : position + 2], 0) > position + 1
        token = cast(re.Match[str], (_TAG if is_tag else _TEXT).match(text, position))
        yield token
        position = token.end()


def _words_in_tags(text: str) -> set[str]:
    return {word for token in _tokens(text) if token[0][:2] in ("{{", "{%") for word in re.findall(r"\w+", token[0])}


class _Scanner:
    def __init__(self, path: str, text: str) -> None:
        self.lines: list[Line] = []
        self.certain_section: str | None = None
        self._path, self._text = path, text
        self._section = "(none)"
        self._frames: Frames = ()
        self._raw = False
        self._statements = 0
        self._number, self._counted = 1, 0  # of the line at that offset
        self._definitions: tuple[tuple[Tag, Frames], ...] = ()

    def take(self, tokens: list[re.Match[str]]) -> None:
        """One line. Statements before its first text, and those after its last that it does not need, stand alone."""
        visible = [index for index, token in enumerate(tokens) if token[0].strip() and token[0][:2] not in ("{%", "{#")]
        first, last = (visible[0], visible[-1]) if visible else (len(tokens), len(tokens) - 1)
        if visible and first and tokens[first - 1][0].isspace():  # the indent of a value that goes on
            first -= 1
        for token in tokens[:first]:
            self._follow(token[0])
        frames, raw, end = self._frames, self._raw, first
        while end < len(tokens) and (end <= last or len(self._frames) > len(frames)):
            self._follow(tokens[end][0])
            end += 1
        if visible:
            self._note((tokens[first].start(), tokens[end - 1].end()), frames, raw)
        for token in tokens[end:]:
            self._follow(token[0])

    def _follow(self, token: str) -> None:
        if not (statement := _STATEMENT.fullmatch(token)):
            return
        tag = Tag(statement[1].rstrip(), self._raw)
        self._statements += 1
        if self._statements > _MOST_STATEMENTS:
            raise GpuError(f"{self._path} has more than {_MOST_STATEMENTS:,} Jinja statements, which is the limit.")
        if tag.names:
            self._definitions += ((tag, self._frames),)
        if tag.keyword in ("raw", "endraw"):
            self._raw = tag.keyword == "raw"
        elif tag.opens:
            self._frames += ((tag,),)
        elif tag.keyword in ("elif", "else") and self._frames:
            self._frames = (*self._frames[:-1], (*self._frames[-1], tag))
        elif tag.keyword.startswith("end"):
            self._frames = self._frames[:-1]

    def _note(self, span: Span, frames: Frames, raw: bool) -> None:
        text, tangled = self._text[span[0] : span[1]].rstrip(), self._frames != frames
        above = self.lines[-1] if self.lines else None
        if text[0] in " \t" and above and _ONE_BREAK.fullmatch(self._text, above.span[1], span[0]):
            require_short_value(self._path, above.number, above.text.count("\n") + 2)
            self.lines[-1] = replace(
                above,
                span=(above.span[0], span[1]),
                text=f"{above.text}\n{text}",
                raw=(above.raw[0], self._raw),
                tangled=above.tangled or tangled or frames != above.frames,
            )
        elif header := re.fullmatch(r"\[(.+)\]", text):
            self._section = header[1]
            self.certain_section = None if frames or _JINJA.search(text) else header[1]
        elif assignment := re.fullmatch(r"(?s)([\w.-]+)\s*[=:]\s*(.*)", text):
            self._number, self._counted = self._number + self._text.count("\n", self._counted, span[0]), span[0]
            place = (self._path, self._number, span, self._section)
            self.lines.append(
                Line(*place, assignment[1], assignment[2], frames, (raw, self._raw), self._definitions, tangled)
            )


def _wrapped(text: str, starts_raw: bool, ends_raw: bool) -> str:
    """Jinja drops the line break after a statement, so a line that ends with one gets a second."""
    line = f"{text}\n\n" if "=" in text and text.endswith(("%}", "#}")) else f"{text}\n"
    if starts_raw:
        line = "{% raw %}" + line
    if ends_raw:
        line += "{% endraw %}\n"
    return line


def _enclosed(line: str, frames: Frames) -> str:
    closers = (Tag(f"end{frame[0].keyword}", frame[0].raw) for frame in reversed(frames))
    return "".join(map(str, (*(tag for frame in frames for tag in frame), line, *closers)))
