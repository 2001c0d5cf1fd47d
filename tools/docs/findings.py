"""docs/reference/findings.md, from the audit's catalogue."""

from __future__ import annotations

from collections.abc import Iterator

from ansible_collections.gpufleet.compute.plugins.plugin_utils._audit.catalogue import SECTIONS

from .markdown import with_generated_part


def renewed(page: str) -> str:
    return with_generated_part(page, "plugins/plugin_utils/_audit/entries", _paragraphs())


def _paragraphs() -> Iterator[str]:
    for title, entries in SECTIONS.items():
        yield f"## {title}"
        for finding_id, entry in entries.items():
            yield f"### `{finding_id}`"
            yield f"{entry.severity.value.capitalize()}, about {entry.subject}. {entry.note}".rstrip()
            yield f"- Cause: {entry.cause}\n- Effect: {entry.effect}\n- Fix: {entry.fix}"
