"""A host's NUMA nodes, and what a domain has of them."""

from __future__ import annotations

import re
from dataclasses import dataclass, field
from typing import Optional

_MOST_CPUS = 16384


@dataclass(frozen=True)
class NumaNode:
    id: int
    cpus: str = ""  # as the kernel lists them, such as 0-15,32-47
    socket: Optional[int] = None
    memory_mb: int = 0  # with its huge pages
    huge_pages: dict[str, int] = field(default_factory=dict)  # how many it has, by their size in KiB


@dataclass(frozen=True)
class DomainCell:
    """One of a guest's own NUMA nodes."""

    node: int  # of the host
    vcpus: int
    memory_mb: int
    page_kb: Optional[int] = None  # None without huge pages


def cpu_set(text: str) -> frozenset[int]:
    """For a list such as `0-7,^3`, as Nova, libvirt and the kernel write them. A malformed part is passed over."""
    chosen: set[int] = set()
    excluded: set[int] = set()
    for part in text.replace(" ", "").split(",")[:_MOST_CPUS]:
        if match := re.fullmatch(r"(\^?)([0-9]{1,5})(?:-([0-9]{1,5}))?", part):
            last = min(int(match[3] or match[2]), _MOST_CPUS)
            (excluded if match[1] else chosen).update(range(int(match[2]), last + 1))
    return frozenset(chosen - excluded)
