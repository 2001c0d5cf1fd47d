"""Takes a change back out of a file, keeping what others have edited since."""

from __future__ import annotations

from collections import Counter

from .._model.errors import GpuError
from .ini import Document
from .state import FileChange


def undo(document: Document, change: FileChange) -> None:
    if document.text in (change.before, change.after):
        document.reset(change.before)
        return
    before, after, now = (_options(change.path, text) for text in (change.before, change.after, document.text))
    added, removed = after - before, before - after
    for section, name, value in added.elements():
        ours = [entry for entry in document.entries if entry.is_at(section, name) and entry.value == value]
        if not ours:
            raise GpuError(
                f"[{section}] {name} in {change.path} was edited after the last change, so nothing was restored. "
                "Correct the file by hand, or apply the settings that you want."
            )
        document.rewrite(ours[-1], None)
    for section, name, value in (removed & (before - now)).elements():
        document.add(section, name, value)


def _options(path: str, text: str) -> Counter[tuple[str, str, str]]:
    return Counter((entry.section, entry.name, entry.value) for entry in Document(path, text).entries)
