"""Writes the entries of the findings' page from the audit's catalogue. The text around them is edited in the page."""

from __future__ import annotations

from collections.abc import Iterator
from pathlib import Path

from ansible_collections.gpufleet.compute.plugins.plugin_utils._audit.catalogue import SECTIONS

PAGE = Path(__file__).parents[1] / "docs/reference/findings.md"
_BEGIN = "<!-- tools/findings_page.py writes what follows from plugins/plugin_utils/_audit/entries. -->"
_END = "<!-- The end of what tools/findings_page.py writes. -->"


def renewed(page: str) -> str:
    before, after = page[: page.index(_BEGIN)], page[page.index(_END) :]
    return before + "\n\n".join((_BEGIN, *_paragraphs(), after))


def _paragraphs() -> Iterator[str]:
    for title, entries in SECTIONS.items():
        yield f"## {title}"
        for finding_id, entry in entries.items():
            yield f"### `{finding_id}`"
            yield f"{entry.severity.value.capitalize()}, about {entry.subject}. {entry.note}".rstrip()
            yield f"- Cause: {entry.cause}\n- Effect: {entry.effect}\n- Fix: {entry.fix}"


if __name__ == "__main__":
    PAGE.write_text(renewed(PAGE.read_text()))
