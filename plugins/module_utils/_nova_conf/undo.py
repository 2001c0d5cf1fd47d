"""Takes a change back out of a file, keeping what others have edited since."""

from __future__ import annotations

from collections import Counter

from .._model.errors import GpuError
from .ini import Document
from .masking import masked, unmasked
from .state import FileChange


def undo(document: Document, change: FileChange) -> None:
    old, new, current = (masked(change.path, text) for text in (change.before, change.after, document.text))
    if current in (old, new) and (restored := unmasked(old, document)) is not None:
        document.reset(restored)
        return
    before, after, now = (_options(change.path, text) for text in (old, new, current))
    added, removed = after - before, before - after
    for section, name, value in added.elements():
        ours = [entry for entry in document.find(section, name) if entry.value == value]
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
