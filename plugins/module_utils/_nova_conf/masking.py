"""A copy of a file that holds its GPU options and its shape, with a bare comment sign for every other line."""

from __future__ import annotations

from .ini import Document
from .lines import is_gpu_option


def masked(path: str, text: str) -> str:
    document = Document(path, text)
    return _filled(document, dict.fromkeys(_private_lines(document), "#"))


def unmasked(mask: str, source: Document) -> str | None:
    """The mask with the other lines of `source` in their places, or None if those are more or fewer."""
    document = Document(source.path, mask)
    places, texts = _private_lines(document), [source.lines[index].rstrip("\r\n") for index in _private_lines(source)]
    return _filled(document, dict(zip(places, texts))) if len(places) == len(texts) else None


def _private_lines(document: Document) -> list[int]:
    options = (entry for entry in document.entries if is_gpu_option(entry) and not entry.stray)
    public = {index for entry in options for index in range(entry.start, entry.end)}
    return [i for i, line in enumerate(document.lines) if line.strip() and line[0] != "[" and i not in public]


def _filled(document: Document, texts: dict[int, str]) -> str:
    return "".join(
        texts[index] + line[len(line.rstrip("\r\n")) :] if index in texts else line
        for index, line in enumerate(document.lines)
    )
