"""What the generated pages have in common. The text around a page's generated part is edited in the page."""

from __future__ import annotations

import sys
import textwrap
from collections.abc import Iterable, Sequence

import yaml

_END = "<!-- The end of what `make docs` writes. -->"
_WIDTH = 120


def with_generated_part(page: str, source: str, paragraphs: Iterable[str]) -> str:
    begin = f"<!-- `make docs` writes what follows from {source}. -->"
    return page[: page.index(begin)] + "\n\n".join((begin, *paragraphs, page[page.index(_END) :]))


def wrapped(text: str, *, first_indent: str = "", indent: str = "") -> str:
    return textwrap.fill(
        text,
        _WIDTH,
        initial_indent=first_indent,
        subsequent_indent=indent,
        break_long_words=False,
        break_on_hyphens=False,
    )


def bullets(items: Iterable[str]) -> str:
    return "\n".join(wrapped(item, first_indent="- ", indent="  ") for item in items)


def table(head: Sequence[str], rows: Iterable[Sequence[str]]) -> str:
    lines = ["| " + " | ".join(cell.replace("|", r"\|") for cell in row) + " |" for row in (head, *rows)]
    return "\n".join((lines[0], "|---" * len(head) + "|", *lines[1:]))


def link_to_heading(name: str) -> str:
    return f"[`{name}`](#{name})"


def as_yaml(value: object) -> str:
    """On one line, as an operator would type it."""
    return yaml.safe_dump([value], default_flow_style=True, width=sys.maxsize).strip()[1:-1]
