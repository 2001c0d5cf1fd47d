"""The collection's part of a file that belongs to the operator. Taking it out gives the operator's text back."""

from __future__ import annotations

import json
import re
from collections.abc import Iterable, Mapping
from dataclasses import dataclass

from ...module_utils._model.bounds import load_json
from ...module_utils._model.data import from_data, to_data
from ...module_utils._model.errors import GpuError
from ...module_utils._model.nova import NovaChange
from .record import NOTHING

_RECORD = re.compile(r"(?m)^# Record of (\w+): (.*)$")
_JSON_STRING = re.compile(r'"(?:[^"\\]|\\.)*"')
_ANY_BLOCK = re.compile(r"(?ms)^# BEGIN gpufleet\.compute .*?(?:(^# END gpufleet\.compute [^\n]*\n?)|\Z)")
_LABEL = re.compile(r"(?m)^# BEGIN gpufleet\.compute (\S+)")
# Kayobe 19 and 20 strip the white space from the end of a file, and put the next environment's file right after it.
_LAST_LINE = "{# Keeps the line break above when Kayobe joins another file to this one. #}"

Span = tuple[int, int]


def inert_json(value: object) -> str:
    """JSON that any number of Jinja passes leave alone. OpenStack-Ansible would also cut a line at a semicolon."""

    def escape(string: re.Match[str]) -> str:
        return re.sub(r"\{(?=[{%#])|;", lambda character: f"\\u{ord(character[0]):04x}", string[0])

    return _JSON_STRING.sub(escape, json.dumps(value))


def without_blocks(text: str) -> str:
    """With spaces in their place, so that spans hold. One that has lost its end may run into the operator's lines."""
    return _ANY_BLOCK.sub(lambda block: re.sub(r"[^\n]", " ", block[0]) if block[1] else block[0], text)


def records_in(path: str, text: str) -> dict[str, NovaChange]:
    """By service, what the blocks of a file hold, whatever their labels."""
    blocks = (Shared.parse(path, text, label) for label in _LABEL.findall(text))
    return {service: record for block in blocks for service, record in block.records.items()}


def is_safe_to_join(text: str) -> bool:
    """Whether the first line of a file that is put right after this one would stay out of a block's last line."""
    return not text.rstrip().rpartition("\n")[2].startswith("# END gpufleet.compute ")


@dataclass(frozen=True)
class Shared:
    """One file, as its operator wrote it, with the records that its block held."""

    label: str
    text: str
    records: dict[str, NovaChange]

    @classmethod
    def parse(cls, path: str, text: str, label: str) -> Shared:
        begin, end = (re.escape(line) for line in _fences(label))
        last_line = rf"(?:{re.escape(_LAST_LINE)}\r?$\n?)?"
        block = re.search(rf"(?ms)^(?:\r?\n)?{begin}\r?$(.*?)(?:^({end})\r?$\n?{last_line}|\Z)", text)
        rest = text[: block.start()] + text[block.end() :] if block else text
        try:
            found = _RECORD.findall(block[1]) if block else []
            records = {name: from_data(NovaChange, load_json(data)) for name, data in found}
            if re.search(rf"(?m)^({begin}|{end})\r?$", rest) or (block and not (records and block[2])):
                raise GpuError("Its fences or its record are incomplete.")
        except (ValueError, GpuError):
            raise GpuError(f"The gpufleet.compute block in {path} is damaged. Restore that file.") from None
        return cls(label, rest.replace(_mark(label), ""), records)

    def compose(
        self, records: Mapping[str, NovaChange], body: str, superseded: Iterable[Span] = (), *, joined: bool = False
    ) -> str:
        """The operator's text, with the superseded spans as comments, and then the block.

        A `joined` file is a Jinja template that may get other files before and after it, with nothing between them.
        """
        text = self.text
        for start, end in sorted(superseded, reverse=True):
            marked = (_mark(self.label) + line for line in text[start:end].splitlines(keepends=True))
            text = text[:start] + "".join(marked) + text[end:]
        notes = "".join(_record_line(name, record) for name, record in sorted(records.items()) if record != NOTHING)
        if not notes:
            return text
        begin, end_line = _fences(self.label)
        block = f"{begin}\n# Each run writes this block anew. Edit above it.\n{body}{notes}{end_line}\n"
        if text and not text.endswith("\n"):
            text += "\n"
        if joined:
            return f"{text}\n{block}{_LAST_LINE}\n"
        return f"{text}\n{block}" if text else block


def _fences(label: str) -> tuple[str, str]:
    return f"# BEGIN gpufleet.compute {label}", f"# END gpufleet.compute {label}"


def _mark(label: str) -> str:
    return f"# superseded by gpufleet.compute {label} # "


def _record_line(name: str, record: NovaChange) -> str:
    return f"# Record of {name}: {inert_json({key: value for key, value in to_data(record).items() if value})}\n"
