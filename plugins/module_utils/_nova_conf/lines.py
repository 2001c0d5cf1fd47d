"""The lines of a file that may leave the host: GPU options, and the names of near misses."""

from __future__ import annotations

import difflib
from collections.abc import Iterable
from dataclasses import replace

from .._model.nova import OptionLine
from . import options
from .ini import Document, Entry
from .reader import option_line

_FIXED = [spelling for option in (*options.NOVA_OPTIONS, *options.PLACEMENT_LIMITS) for spelling in option.spellings]
_PER_TYPE = [spelling for option in options.MDEV_OPTIONS for spelling in option.spellings]
_NAMES = {spelling.name for spelling in _FIXED + _PER_TYPE}
# Names that people expect by analogy, though they are spelt too differently to count as typing errors.
_GUESSES = {"pci_device_spec", "pci_whitelist", "whitelist", "vgpu_class", "mdev_types", "vgpu_types", "aliases"}
_SIMILARITY = 0.85  # high enough that no other option of Nova's is taken for a near miss


def gpu_lines(documents: Iterable[Document]) -> tuple[OptionLine, ...]:
    return tuple(
        option_line(entry) if is_gpu_option(entry) else replace(option_line(entry), value=None)
        for document in documents
        for entry in document.entries
        if is_gpu_option(entry) or _is_near_miss(entry.name)
    )


def is_gpu_option(entry: Entry) -> bool:
    """Whether any release reads it."""
    return any(entry.is_at(spelling.section, spelling.name) for spelling in _FIXED) or any(
        entry.name == spelling.name and entry.section.lower().startswith(spelling.section) for spelling in _PER_TYPE
    )


def _is_near_miss(typed: str) -> bool:
    name = typed.lower().replace("-", "_")
    if len(name) > 2 * max(map(len, _NAMES)):
        return False
    # One slip in a name as short as `alias` costs more similarity than in a long one.
    cutoff = 0.8 if len(name) <= len("alias") else _SIMILARITY
    return name in _GUESSES or bool(difflib.get_close_matches(name, _NAMES, n=1, cutoff=cutoff))
